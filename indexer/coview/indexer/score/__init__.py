"""The terms that join the cosine in a score, and their weights."""
