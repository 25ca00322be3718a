"""Expectation-maximisation for Gaussian mixtures, a block of rows at a time."""
