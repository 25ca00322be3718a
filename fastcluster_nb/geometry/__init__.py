"""Rows, distances and the structures that search them."""
