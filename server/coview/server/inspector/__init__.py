"""A page that shows a strip, and why each home is in it or not."""
