"""Learning to read sessions, and where travellers go beyond one market."""
