"""Searches for neighbours, exact or to a given recall, and graphs of them."""
