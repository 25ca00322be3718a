"""Dask arrays: the chunks of the same estimators, as tasks for whatever scheduler is active."""
