"""Messages that coview only stores. They are no part of its API."""
