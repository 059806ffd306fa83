"""Held-out quality, beside baselines."""
