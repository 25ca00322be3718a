"""Rows in memory or in chunks, and figures of their columns."""
