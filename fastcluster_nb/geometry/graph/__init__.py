"""Graphs over rows: components, heaps and spanning trees."""
