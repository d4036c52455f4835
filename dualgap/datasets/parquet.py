"""Parquet files, whose columns come typed."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dualgap.datasets.cells import Spelling
from dualgap.datasets.frames import enforce_shape, to_contents
from dualgap.datasets.layout import Layout, split_list
from dualgap.datasets.storage import Contents
from dualgap.datasets.table import tidy
from dualgap.errors import InvalidInput, enforce, listing
from dualgap.settings import Limits
from dualgap.spec import UploadOptions


def read_parquet(path: Path, options: UploadOptions, limits: Limits) -> Contents:
    with pa.OSFile(str(path)) as source:
        try:
            table, skipped = _read(source, limits)
        except OSError as error:
            if error.errno:
                raise
            raise pa.ArrowInvalid(str(error)) from error  # Arrow's word for damaged pages
    names = split_list(options.columns) or [tidy(name) for name in table.column_names]
    if len(names) != table.num_columns:
        detail = f"{len(names):,} names are given for {table.num_columns:,} columns."
        raise InvalidInput("/columns", detail)
    layout = Layout(names, 0, has_header=True)
    if skipped:
        layout.warnings.append(f"Skipped columns of lists, records or bytes: {listing(skipped)}.")
    spelling = Spelling(
        tuple(split_list(options.missing_values)), options.decimal or ".", is_typed=True
    )
    return to_contents("parquet", [_plain(cells) for cells in table.columns], layout, spelling)


def _read(source: pa.NativeFile, limits: Limits) -> tuple[pa.Table, list[str]]:
    described = pq.ParquetFile(source)
    metadata, schema = described.metadata, described.schema_arrow
    enforce_shape(limits, metadata.num_rows, metadata.num_columns)
    declared = sum(metadata.row_group(j).total_byte_size for j in range(metadata.num_row_groups))
    enforce(limits, "max_decompressed_bytes", declared, "bytes after decompression")
    skipped = [field.name for field in schema if not _is_readable(field.type)]
    names = [
        name
        for name in schema.names
        if name not in skipped and not name.startswith("__index_level_")  # pandas' row labels
    ]
    if not names or not metadata.num_rows:
        raise InvalidInput("", "The file has no rows of numbers or text.")
    # As a dictionary, text that is repeated a million times is held once.
    file = pq.ParquetFile(source, metadata=metadata, read_dictionary=names)
    batches, rows, size = [], 0, 0
    for batch in file.iter_batches(columns=names):
        rows, size = rows + batch.num_rows, size + batch.nbytes
        enforce_shape(limits, rows, len(names))
        enforce(limits, "max_decompressed_bytes", size, "bytes after decompression")
        batches.append(batch)
    return pa.Table.from_batches(batches), skipped


def _is_readable(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    return (
        _is_number(kind) or is_text or pa.types.is_string_view(kind) or pa.types.is_temporal(kind)
    )


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return pa.types.is_null(kind) or any(test(kind) for test in tests)


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats or text. True is 1, and a duration is in seconds."""
    if pa.types.is_dictionary(cells.type):
        if not _is_number(cells.type.value_type):
            return cells.cast(pa.dictionary(pa.int32(), pa.string()))
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_duration(cells.type):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
        return pc.divide(_plain(cells.cast(pa.int64())), per_second)
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit))  # in UTC, with no need of zone files
    return cells.cast(pa.float64() if _is_number(cells.type) else pa.string(), safe=False)
