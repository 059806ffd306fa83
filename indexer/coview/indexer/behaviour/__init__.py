"""Vectors that are learned from sessions."""
