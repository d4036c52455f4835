"""Users' data, made ready to send: small arrays inline, and everything else as a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dualgap.client.backend import Json
from dualgap.client.encoding import is_sparse
from dualgap.client.errors import Refused
from dualgap.results import Dataset

INLINE_NUMBERS = 20_000  # above this, an npz is quicker than JSON
PER_ROW = ("target", "weights", "offset", "exposure")
_LISTS = ("features", "exclude", "categorical")
_STORED_ONLY = ("exclude", "categorical", "where", "missing")


@dataclass(frozen=True)
class Staged:
    """The fields of a request's data, which lack only `dataset` if there is a file to upload."""

    fields: Json
    file: Path | None = None


@contextmanager
def staged(data: Any, fields: Json, *, as_file: bool = False) -> Iterator[Staged]:
    """`fields` are those of stored data, but any of PER_ROW may hold values in place of a name."""
    fields = {name: value for name, value in fields.items() if value is not None}
    for name in fields.keys() & _LISTS:
        if isinstance(fields[name], str):
            fields[name] = [fields[name]]
    if isinstance(data, Dataset):
        yield Staged({**_over(getattr(data, "defaults", {}), fields), "dataset": data.id})
    elif isinstance(data, str | os.PathLike):
        yield Staged(_names_only(fields), _readable(Path(data).expanduser()))
    elif hasattr(type(data), "collect"):  # a lazy frame
        with staged(data.collect(), fields, as_file=as_file) as collected:
            yield collected
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        with TemporaryDirectory() as folder:
            yield _frame_file(data, fields, Path(folder, "frame.parquet"))
    else:
        X = _matrix(data)
        for role in fields.keys() & PER_ROW:
            fields[role] = _vector(fields[role], role, X.shape[0])
        size = X.size + X.shape[0]
        if as_file or size > INLINE_NUMBERS or fields.keys() & _STORED_ONLY:
            with TemporaryDirectory() as folder:
                yield _array_file(X, fields, Path(folder, "arrays.npz"))
        else:
            yield Staged({"X": X, **{_key(name): value for name, value in fields.items()}})


def _key(role: str) -> str:
    return "y" if role == "target" else role


def _names_only(fields: Json) -> Json:
    for role in PER_ROW:
        if not isinstance(fields.get(role, ""), str):
            raise Refused.field(f"/data/{role}", "With a file or a dataset, give a column's name.")
    return fields


def _over(defaults: Json, fields: Json) -> Json:
    merged = defaults | _names_only(fields)
    if declared := defaults.get("categorical"):
        merged["categorical"] = _joined(declared, fields)
    return merged


def _joined(declared: list[str], fields: Json) -> list[str]:
    return list(dict.fromkeys([*fields.get("categorical", ()), *declared]))


def _readable(path: Path) -> Path:
    try:
        if path.is_fifo() or path.is_char_device():
            raise Refused(f"Cannot read {path}: it is a stream. Save it as a file first.")
        path.open("rb").close()
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    return path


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


def _matrix(data: Any) -> Any:
    if is_sparse(data) and data.dtype.kind == "c":
        raise Refused.field("/data/X", "The values must be real numbers: they are complex")
    X = data.tocsr() if is_sparse(data) else _numbers(data, "/data/X")
    if X.ndim != 2:
        detail = f"X needs rows and columns, but its shape is {X.shape}."
        raise Refused.field("/data/X", detail + " Write one column as X.reshape(-1, 1).")
    return X


def _vector(values: Any, role: str, rows: int) -> np.ndarray:
    """One number per row, or for the target one label."""
    pointer = f"/data/{_key(role)}"
    if isinstance(values, str):
        raise Refused.field(pointer, "An array has no named columns, so give the values.")
    array = np.asanyarray(values)
    if array.shape not in ((rows,), (rows, 1)):
        raise Refused.field(pointer, f"{rows:,} rows need as many values, not shape {array.shape}.")
    array = np.ravel(array) if isinstance(array, np.matrix) else array.reshape(rows)
    if role == "target" and array.dtype.kind in "OUST":
        if array.dtype.kind in "US" and isinstance(values, np.ndarray):
            return array.astype(str)
        # NumPy would turn a None or NaN among labels into a class of that name.
        labels = np.asarray(values, dtype=object).reshape(rows).tolist()
        is_text = [isinstance(label, str) for label in labels]
        if all(is_text):
            return np.array(labels)
        if any(is_text):
            row = is_text.index(False)
            raise Refused.field(f"{pointer}/{row}", f"Among text labels stands {labels[row]!r}.")
    return array.astype(np.int8) if array.dtype == bool else _numbers(array, pointer)


def _array_file(X: Any, fields: Json, path: Path) -> Staged:
    arrays = {"X": X}
    if is_sparse(X):
        arrays = {name: getattr(X, name) for name in ("data", "indices", "indptr", "shape")}
        arrays["format"] = b"csr"
    if "features" in fields:
        arrays["features"] = np.array(list(fields.pop("features")), dtype=str)
    for role in fields.keys() & PER_ROW:
        arrays[_key(role)], fields[role] = fields[role], _key(role)
    np.savez(path, allow_pickle=False, **arrays)
    return Staged(fields, path)


def _frame_file(frame: Any, fields: Json, path: Path) -> Staged:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        # A pandas index labels the rows. It is not data.
        is_pandas = hasattr(frame, "iloc")
        table = pa.Table.from_pandas(frame, preserve_index=False) if is_pandas else pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise Refused.field("/data", "; ".join(map(str, error.args))) from None

    # Parquet forgets that a column of numbers was declared categorical.
    declared = [
        column.name
        for column in table.schema
        if pa.types.is_dictionary(column.type) and pa.types.is_primitive(column.type.value_type)
    ]
    if declared:
        fields["categorical"] = _joined(declared, fields)

    for role in PER_ROW:
        if isinstance(values := fields.get(role, ""), str):
            continue
        name = _key(role)
        while name in table.column_names:
            name += "_"
        table = table.append_column(name, pa.array(_vector(values, role, table.num_rows)))
        fields[role] = name
    pyarrow.parquet.write_table(table.replace_schema_metadata(), path, compression="none")
    return Staged(fields, path)
