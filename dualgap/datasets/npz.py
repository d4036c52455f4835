"""NumPy archives: `X` or the arrays of `scipy.sparse.save_npz`, with `y` and other columns."""

import zipfile
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dualgap.datasets.frames import check_names
from dualgap.datasets.storage import Contents
from dualgap.datasets.table import Column, coded_column, row_blocks
from dualgap.errors import InvalidInput, enforce, listing, quoted
from dualgap.settings import Limits
from dualgap.spec import UploadOptions

_SPARSE_PARTS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"}
_NOT_COLUMNS = {"X", "features", "_is_array", *_SPARSE_PARTS}
Shapes = dict[str, tuple[int, ...]]


def open_archive(path: Path, limits: Limits) -> zipfile.ZipFile:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    size = sum(member.file_size for member in members)
    enforce(limits, "max_decompressed_bytes", size, "bytes after decompression")
    enforce(limits, "max_columns", len(members), "parts in the archive")
    if any(member.flag_bits & 1 for member in members):
        raise InvalidInput("", "The file is protected by a password.")
    if any(member.header_offset < 0 for member in members):
        raise zipfile.BadZipFile("its index is damaged")
    return zipfile.ZipFile(path)


def read_npz(path: Path, options: UploadOptions, limits: Limits) -> Contents:
    try:
        with open_archive(path, limits) as archive:
            shapes = _declared_shapes(archive, limits)
        with np.load(path, allow_pickle=False) as arrays:
            return _contents(path, arrays, shapes, limits)
    except InvalidInput:
        raise
    except (ValueError, KeyError, TypeError, IndexError, OverflowError, TokenError) as error:
        raise InvalidInput("", f"This is not a valid npz file: {str(error)[:200]}") from error


def _declared_shapes(archive: zipfile.ZipFile, limits: Limits) -> Shapes:
    """NumPy allocates what an array's header declares before it reads any data."""
    shapes, size = {}, 0
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        with archive.open(member) as file:
            is_short = np.lib.format.read_magic(file) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0
                if is_short
                else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = read(file)
        if dtype.kind not in "biufUS":
            found = "Python objects, which are never unpickled" if dtype.hasobject else dtype.name
            detail = (
                f"The array {quoted(name)} holds {found}. Save numbers, or text with dtype=str."
            )
            raise InvalidInput("", detail)
        size += prod(shape) * max(dtype.itemsize, 8)
        enforce(limits, "max_decompressed_bytes", size, "bytes once read as numbers")
        if prod(shape) * dtype.itemsize > member.file_size:
            raise InvalidInput("", f"The array {quoted(name)} is shorter than it declares.")
        shapes[name] = shape
    return shapes


def _contents(path: Path, arrays: Any, shapes: Shapes, limits: Limits) -> Contents:
    if "X" not in shapes and not {"format", "shape"} <= shapes.keys() and "indptr" not in shapes:
        detail = "An npz needs an array X, or the arrays that scipy.sparse.save_npz writes"
        raise InvalidInput("", f"{detail}; this one has {listing(list(shapes)) or 'none'}.")
    shape = shapes["X"] if "X" in shapes else tuple(map(int, arrays["shape"][:3]))
    if len(shape) != 2 or min(shape) < 1:
        raise InvalidInput("", f"X must have rows and columns, but its shape is {shape}.")
    enforce(limits, "max_rows", shape[0], "rows")
    enforce(limits, "max_features", shape[1], "features")
    matrix = _numbers(arrays["X"], "X") if "X" in shapes else _sparse(path, arrays, shape)
    refuse_infinite(matrix)

    contents = Contents("npz", [], matrix)
    for name in sorted(shapes.keys() - _NOT_COLUMNS, key=lambda name: (name != "y", name)):
        if shapes[name] in ((shape[0],), (shape[0], 1)):
            contents.columns.append(_column(name, arrays[name].ravel()))
        elif name in ("y", "weights", "offset", "exposure"):
            detail = f"{name} must have one value for each of X's {shape[0]:,} rows"
            raise InvalidInput("", f"{detail}, but its shape is {shapes[name]}.")
        else:
            contents.warnings.append(f"Skipped the array {quoted(name)}: it is not a column.")
    if "features" in shapes:
        if shapes["features"] != (shape[1],):
            raise InvalidInput("", f"features must hold a name for each of {shape[1]:,} columns.")
        contents.matrix_names = arrays["features"].astype(str).tolist()
        check_names([*contents.matrix_names, *(column.name for column in contents.columns)])
    return contents


def _numbers(array: NDArray[Any], name: str) -> NDArray[np.float64]:
    if array.dtype.kind in "US":
        raise InvalidInput("", f"{name} holds text. Upload a table, such as CSV or parquet.")
    return np.ascontiguousarray(array, np.float64)


def _sparse(path: Path, arrays: Any, shape: tuple[int, ...]) -> Any:
    data = _numbers(arrays["data"], "data")
    if "format" in arrays:
        matrix = sparse.load_npz(path)
    else:
        matrix = sparse.csr_array((data, arrays["indices"], arrays["indptr"]), shape=shape)
    if hasattr(matrix, "indptr"):  # SciPy's conversions trust the indices, and crash on bad ones
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():
            raise InvalidInput("", "The sparse matrix's indptr must never fall.")
    return canonical(sparse.csr_array(matrix.astype(np.float64)))


def canonical(matrix: Any) -> Any:
    """Sorted, summed, and with the narrowest indices, so that a job need not copy it."""
    matrix.sum_duplicates()
    kind = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    parts = (matrix.data, matrix.indices.astype(kind, copy=False), matrix.indptr.astype(kind))
    return sparse.csr_array(parts, shape=matrix.shape)


def refuse_infinite(matrix: Any) -> None:
    values = matrix.data[:, None] if sparse.issparse(matrix) else matrix
    for block in row_blocks(*values.shape):
        if (is_infinite := np.isinf(values[block])).any():
            row, column = np.argwhere(is_infinite)[0] + (block.start, 0)
            if sparse.issparse(matrix):
                row, column = np.searchsorted(matrix.indptr, row, "right") - 1, matrix.indices[row]
            raise InvalidInput("", f"X[{row}, {column}] is infinite.")


def _column(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind in "US":
        texts = np.char.decode(values) if values.dtype.kind == "S" else values
        return coded_column(name, [text or None for text in texts.tolist()])
    if (is_infinite := np.isinf(numbers := _numbers(values, name))).any():
        raise InvalidInput("", f"{name}[{np.argmax(is_infinite)}] is infinite.")
    return Column(name, numbers)
