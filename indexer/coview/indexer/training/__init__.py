"""From interactions to a snapshot: sessions, vectors, and the terms of the score."""
