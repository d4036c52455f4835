"""Users' data, made ready to send: small arrays inline, and everything else as a file."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dualgap.client.arrays import PER_ROW, field_of, matrix, save_npz, vector
from dualgap.client.backend import Json
from dualgap.client.errors import Refused
from dualgap.results import Dataset

INLINE_NUMBERS = 20_000  # above this, an npz is quicker than JSON
_LISTS = ("features", "exclude", "categorical")
_STORED_ONLY = ("exclude", "categorical", "where", "missing", "folds")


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
        is_one = isinstance(fields[name], str) or not isinstance(fields[name], Iterable)
        fields[name] = list(map(str, [fields[name]] if is_one else fields[name]))
    if hasattr(type(data), "collect"):  # a lazy frame
        data = data.collect()
    if isinstance(data, Dataset):
        defaults = getattr(data, "defaults", {})
        _declare(fields, defaults.get("categorical", []))
        yield Staged({**defaults, **_names_only(fields), "dataset": data.id})
    elif isinstance(data, str | os.PathLike):
        yield Staged(_names_only(fields), _readable(Path(data).expanduser()))
    elif _is_table(data):
        from dualgap.client.frames import save_parquet

        with TemporaryDirectory() as folder:
            _declare(fields, save_parquet(data, fields, path := Path(folder, "frame.parquet")))
            yield Staged(fields, path)
    else:
        X = matrix(data)
        for role in fields.keys() & PER_ROW:
            fields[role] = vector(fields[role], role, X.shape[0])
        if as_file or X.size + X.shape[0] > INLINE_NUMBERS or fields.keys() & _STORED_ONLY:
            with TemporaryDirectory() as folder:
                save_npz(X, fields, path := Path(folder, "arrays.npz"))
                yield Staged(fields, path)
        else:
            yield Staged({"X": X, **{field_of(name): value for name, value in fields.items()}})


def is_records(data: Any) -> bool:
    return isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)


def _is_table(data: Any) -> bool:
    is_frame = hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")
    is_columns = isinstance(data, Mapping) and not hasattr(data, "tocsr")  # as a dok_array is
    return is_frame or is_columns or is_records(data)


def _declare(fields: Json, categorical: list[str]) -> None:
    if categorical:
        fields["categorical"] = list(dict.fromkeys([*fields.get("categorical", ()), *categorical]))


def _names_only(fields: Json) -> Json:
    for role in PER_ROW:
        if not isinstance(fields.get(role, ""), str):
            raise Refused.field(f"/data/{role}", "With a file or a dataset, give a column's name.")
    return fields


def _readable(path: Path) -> Path:
    try:
        if path.is_fifo() or path.is_char_device():
            raise Refused(f"Cannot read {path}: it is a stream. Save it as a file first.")
        path.open("rb").close()
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    return path
