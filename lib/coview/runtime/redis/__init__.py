"""Redis: finding the primary, and running commands and scripts on it."""
