"""Clusters around real rows, under any metric."""
