"""Kernels that allocate nothing, and so need not count references to their arrays at each call."""

from collections.abc import Callable
from typing import Any

from solvers.kernels.jit import kernel


def bare(function: Callable[..., Any]) -> Any:
    return kernel(function, _nrt=False)


def inline(function: Callable[..., Any]) -> Any:
    return kernel(function, _nrt=False, forceinline=True)
