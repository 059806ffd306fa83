"""The coview command."""
