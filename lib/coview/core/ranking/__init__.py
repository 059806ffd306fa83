"""Putting eligible listings in order: the score, diversity, caps and exploring."""
