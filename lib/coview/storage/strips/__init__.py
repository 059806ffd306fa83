"""Served strips on their way to Parquet, and in it."""
