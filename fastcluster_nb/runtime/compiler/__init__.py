"""All of Numba's internals that `jit` stands on: its passes, its linking, and the disk cache."""
