"""Requests as JSON, from the NumPy, SciPy and pandas values that users put in them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

from dualgap.client.errors import Refused
from dualgap.errors import json_pointer

_UNBOUNDED = {"lower": -math.inf, "upper": math.inf}


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")  # asking SciPy would import it


def to_json(request: Mapping[str, Any]) -> bytes:
    return orjson.dumps(_plain(request, ()), option=orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: Any, path: tuple[str | int, ...]) -> Any:
    """JSON has no NaN or infinity. Left to orjson they become null, which may mean `none`."""
    if isinstance(value, BaseModel):
        return _plain(value.model_dump(exclude_unset=True), path)
    if is_sparse(value):
        csr = value.tocsr()
        parts = {"indptr": csr.indptr, "indices": csr.indices, "data": csr.data.astype(float)}
        return _plain({"shape": csr.shape, **parts}, path)
    if isinstance(value, Mapping):
        return {str(name): _plain(item, (*path, str(name))) for name, item in value.items()}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.ndim and array.dtype.kind in "iuf" and np.isfinite(array).all():
            return np.ascontiguousarray(array, float if array.dtype.kind == "f" else np.int64)
        value = array.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        if any(_UNBOUNDED.get(str(step)) == value for step in path[-2:]):
            return None
        if path[0] == "rows" and math.isnan(value):
            return None  # a missing cell
        raise Refused.field(json_pointer(*path), f"Input should be a finite number, not {value}")
    if value is None or isinstance(value, str | int | float):
        return value
    raise Refused.field(json_pointer(*path), f"A {type(value).__name__} cannot be sent as JSON.")
