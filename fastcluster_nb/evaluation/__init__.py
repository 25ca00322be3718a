"""Judging a clustering, describing it, and choosing k."""
