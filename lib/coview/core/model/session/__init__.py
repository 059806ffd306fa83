"""The session as the query: the query tower, facts about pairs, and the ranker."""
