"""Preparing a log on a Dask cluster: the functions of one machine, each on a part of it."""
