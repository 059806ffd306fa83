"""What is remembered of each browsing session, in SQLite or Redis."""
