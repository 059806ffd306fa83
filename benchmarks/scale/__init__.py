"""The whole system at the reference scale."""
