"""Models in files that hold only data."""
