"""The index, and the structures beneath it."""
