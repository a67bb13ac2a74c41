"""Executors: the local process pool and Dask."""
