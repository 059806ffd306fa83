"""Vectors that come from what a listing is, and their blend with those of behaviour."""
