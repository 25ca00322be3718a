"""Timings: one table of workloads, and the programs that run it."""
