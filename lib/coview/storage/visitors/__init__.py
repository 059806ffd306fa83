"""Visitors' states, and the counts that follow from them, in SQLite or Redis."""
