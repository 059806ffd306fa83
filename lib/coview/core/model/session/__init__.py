"""The session as the query: the query tower and the ranker."""
