"""Numbers sent in a request, as arrays and tables."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.datasets.table import Column, Names, Table, coded_column
from dualgap.errors import InvalidInput, enforce, quoted
from dualgap.settings import Limits
from dualgap.spec.data import InlineData, Matrix, SparseMatrix, shape_of


def to_array(matrix: Matrix, limits: Limits, pointer: str) -> Any:
    rows, columns = shape_of(matrix)
    enforce(limits, "max_rows", rows, "rows", pointer)
    enforce(limits, "max_features", columns, "columns", pointer)
    if not isinstance(matrix, SparseMatrix):
        values = np.fromiter(chain.from_iterable(matrix), np.float64, rows * columns)
        return values.reshape(rows, columns)
    parts = (matrix.data, matrix.indices, matrix.indptr)
    array = sparse.csr_array(parts, shape=(rows, columns), dtype=np.float64)
    array.sum_duplicates()
    if not np.isfinite(array.data).all():
        raise InvalidInput(f"{pointer}/data", "Repeated entries add up to more than a float holds.")
    return array


def to_column(name: str, values: Sequence[Any], rows: int, pointer: str) -> Column:
    if len(values) != rows:
        raise InvalidInput(pointer, f"{name} has {len(values):,} values for {rows:,} rows.")
    if isinstance(values[0], str):
        return coded_column(name, values)
    return Column(name, np.array(values, np.float64))


def to_table(data: InlineData, limits: Limits) -> Table:
    matrix = to_array(data.X, limits, "/data/X")
    width = matrix.shape[1]
    if data.features is None:
        return Table(matrix, Names(width), is_array=True)
    if len(data.features) != width:
        detail = f"There are {len(data.features):,} names for X's {width:,} columns."
        raise InvalidInput("/data/features", detail)
    require_unique(data.features, "/data/features")
    return Table(matrix, Names(data.features), is_array=True)


def require_unique(names: Sequence[str], pointer: str) -> None:
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InvalidInput(pointer, f"{quoted(repeated)} is listed more than once.")
