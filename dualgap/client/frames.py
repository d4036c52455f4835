"""Users' frames, saved as Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from dualgap.client.arrays import PER_ROW, free_name, one_per_row
from dualgap.client.backend import Json
from dualgap.client.errors import Refused


def save_parquet(frame: Any, fields: Json, path: Path) -> list[str]:
    """The values in `fields` go into the file, and their columns' names take their place.

    Returns the columns of numbers that were declared categorical, which Parquet forgets.
    """
    try:
        table = _table(frame)
        declared = [
            column.name
            for column in table.schema
            if pa.types.is_dictionary(column.type) and pa.types.is_primitive(column.type.value_type)
        ]
        for role in fields.keys() & PER_ROW:
            table, fields[role] = _with_column(table, role, fields[role])
        pyarrow.parquet.write_table(
            table.replace_schema_metadata(),
            path,
            compression="none",
            use_dictionary=[c.name for c in table.schema if not pa.types.is_primitive(c.type)],
            write_statistics=False,
        )
    except Refused:
        raise
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise Refused.field("/data", "; ".join(map(str, error.args))) from None
    return declared


def _table(frame: Any) -> pa.Table:
    if isinstance(frame, list):
        return pa.Table.from_struct_array(pa.array(frame, from_pandas=True))
    if isinstance(frame, Mapping):
        return pa.table({str(name): values for name, values in frame.items()})
    if hasattr(frame, "iloc"):
        frame = frame.copy(deep=False)
        for name, column in frame.select_dtypes("category").items():
            if column.cat.categories.inferred_type == "interval":  # as pandas.cut makes them
                frame[name] = column.cat.rename_categories(str)
        return pa.Table.from_pandas(frame, preserve_index=False)  # an index is not data
    table = pa.table(frame)
    for position, column in enumerate(table.schema):
        # Parquet cannot be written from categories as Polars keeps them.
        if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
            plain = pa.dictionary(column.type.index_type, pa.large_string())
            table = table.set_column(position, column.name, table[position].cast(plain))
    return table


def _with_column(table: pa.Table, role: str, values: Any) -> tuple[pa.Table, str]:
    if isinstance(values, str | int):
        return table, str(values)
    array = one_per_row(values, role, table.num_rows)
    # `frame["price"]` is that column, and must not stay among the features.
    name = str(getattr(values, "name", None))
    if table.column_names.count(name) == 1 and _same(table[name].to_numpy(), array):
        return table, name
    name = free_name(role, table.column_names)
    return table.append_column(name, _arrow(array)), name


def _arrow(array: np.ndarray) -> pa.Array:
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    return pa.array(array, from_pandas=True)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return _arrow(first).equals(_arrow(second))
