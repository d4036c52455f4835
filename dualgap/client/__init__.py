"""The Python client. It loads no server or compiled code."""

from dualgap.client.client import Client
from dualgap.client.errors import ClientError, Interrupted, JobFailed, Refused, Unreachable

__all__ = ["Client", "ClientError", "Interrupted", "JobFailed", "Refused", "Unreachable"]
