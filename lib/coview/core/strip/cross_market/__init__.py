"""Strips from other markets than the anchor's: nearby destinations, and after a booking."""
