"""Convex optimization jobs for machine learning, with a proved gap to the optimum."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dualgap.client import Client, ClientError, Interrupted, JobFailed, Refused, Unreachable

__all__ = ["Client", "ClientError", "Interrupted", "JobFailed", "Refused", "Unreachable"]


def __getattr__(name: str) -> object:
    # Servers and workers import this package too, and have no use for the client.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dualgap import client

    return getattr(client, name)
