"""Rows together with the distance between them, in each form that a metric can take."""
