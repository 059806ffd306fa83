"""A client with deadlines, retries, and failover from a dead or stale region."""

from coview.client.channels import Tls
from coview.client.client import Client

__all__ = ["Client", "Tls"]
