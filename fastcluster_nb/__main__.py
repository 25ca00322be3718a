"""`python -m fastcluster_nb` is the command `fastcluster-nb`."""

from .cli import main

if __name__ == "__main__":
    main()
