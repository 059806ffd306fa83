"""How good a model is, on sessions that it never saw, beside simpler ones."""
