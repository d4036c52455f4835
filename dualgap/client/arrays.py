"""Users' arrays, checked, and saved as npz."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from dualgap.client.backend import Json
from dualgap.client.encoding import is_sparse
from dualgap.client.errors import Refused

PER_ROW = ("target", "weights", "offset", "exposure", "folds")
_LABELLED = ("target", "folds")


def field_of(role: str) -> str:
    """What inline data calls it."""
    return "y" if role == "target" else role


def free_name(role: str, taken: Collection[str]) -> str:
    name = field_of(role)
    while name in taken:
        name += "_"
    return name


def _numbers(values: Any, pointer: str) -> np.ndarray:
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmMV":
            raise TypeError(f"they are {array.dtype}")
        return array if array.dtype.kind in "iuf" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise Refused.field(pointer, f"The values must be real numbers: {error}") from None


def matrix(data: Any) -> Any:
    if is_sparse(data) and data.dtype.kind == "c":
        raise Refused.field("/data/X", "The values must be real numbers: they are complex")
    X = data.tocsr() if is_sparse(data) else _numbers(data, "/data/X")
    if X.ndim != 2:
        detail = f"X needs rows and columns, but its shape is {X.shape}."
        hint = "Write one column as X.reshape(-1, 1), and one row as X.reshape(1, -1)."
        raise Refused.field("/data/X", f"{detail} {hint}")
    return X


def one_per_row(values: Any, role: str, rows: int) -> np.ndarray:
    pointer = f"/data/{field_of(role)}"
    if isinstance(values, str):
        raise Refused.field(pointer, "An array has no named columns, so give the values.")
    array = np.asanyarray(values)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        array = np.asarray(values, object)  # or a NaN among labels would become the class 'nan'
    if array.shape not in ((rows,), (rows, 1)):
        raise Refused.field(pointer, f"{rows:,} rows need as many values, not shape {array.shape}.")
    return np.ravel(array) if isinstance(array, np.matrix) else array.reshape(rows)


def vector(values: Any, role: str, rows: int) -> np.ndarray:
    """One number per row, or for the target and the folds one label."""
    array, pointer = one_per_row(values, role, rows), f"/data/{field_of(role)}"
    if role in _LABELLED and array.dtype.kind in "US":
        return array.astype(str)
    if role in _LABELLED and array.dtype.kind in "OT":
        labels = array.tolist()
        is_text = [isinstance(label, str) for label in labels]
        if all(is_text):
            return np.array(labels)
        if any(is_text):
            row = is_text.index(False)
            raise Refused.field(f"{pointer}/{row}", f"Among text labels stands {labels[row]!r}.")
    return array.astype(np.int8) if array.dtype == bool else _numbers(array, pointer)


def save_npz(X: Any, fields: Json, path: Path) -> None:
    """The values in `fields` go into the file, and their columns' names take their place."""
    arrays, features = {"X": X}, list(map(str, fields.pop("features", ())))
    if is_sparse(X):
        arrays = {name: getattr(X, name) for name in ("data", "indices", "indptr", "shape")}
        arrays["format"] = b"csr"
    if features:
        arrays["features"] = np.array(features)
    for role in fields.keys() & PER_ROW:
        name = free_name(role, features)
        arrays[name], fields[role] = fields[role], name
    np.savez(path, allow_pickle=False, **arrays)
