"""The one way that the project compiles a function."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.misc.appdirs import user_cache_dir

# Reordering sums lets loops vectorise; infinities and NaN keep their meaning.
OPTIONS: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
PART: Any = {"forceinline": True, "_nrt": False}

# Numba notices edits to a kernel's own file only, so the files that kernels call into
# name the cache's folder.
_SHARED = b"".join(
    (Path(__file__).parents[1] / folder / f"{name}.py").read_bytes()
    for folder, names in (
        ("kernels", ("jit", "machine", "elementary", "rows", "scalars")),
        ("methods", ("proximal", "sampled")),
    )
    for name in names
)
_CACHE = Path(
    os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("dualgap"),
    hashlib.sha256(_SHARED).hexdigest()[:16],
)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)
    try:
        return numba.njit(cache=True, **(OPTIONS | options))(function)
    finally:
        config.CACHE_DIR = usual


def exact_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose arithmetic is done in the order written."""
    return kernel(function, fastmath=False)


def inlined(function: Callable[..., Any]) -> Any:
    """An exact kernel that becomes part of each caller's loop."""
    return kernel(function, fastmath={"contract"}, forceinline=True)


def bare(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return kernel(function, _nrt=False)


def part(function: Callable[..., Any]) -> Any:
    """A bare kernel that becomes part of each caller."""
    return kernel(function, **PART)
