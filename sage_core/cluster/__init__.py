"""Turns that run on a Dask cluster."""
