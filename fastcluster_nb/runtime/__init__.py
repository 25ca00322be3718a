"""Compiling, threads, vectors and progress: what every kernel stands on."""
