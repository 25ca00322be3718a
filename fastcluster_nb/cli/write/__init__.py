"""What the user gets: the report, the labelled table and the picture."""
