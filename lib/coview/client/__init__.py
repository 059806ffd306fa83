"""A client with deadlines, retries, and failover from a dead or stale region."""

from coview.client.channels import Tls
from coview.client.client import AsyncClient, Client, error_code
from coview.client.messages import to_message

__all__ = ["AsyncClient", "Client", "Tls", "error_code", "to_message"]
