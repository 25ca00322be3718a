"""Other people's libraries on top of ours. They are heavy, so only `make test-clients` runs these."""
