"""The order of the work, from sessions to a snapshot."""
