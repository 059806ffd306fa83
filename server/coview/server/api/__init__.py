"""The RPCs and their transports."""
