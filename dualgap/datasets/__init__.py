"""Uploaded files: read once, and stored so that jobs can map them."""

from pathlib import Path, PurePosixPath
from typing import get_args

from dualgap.datasets.storage import load, store
from dualgap.datasets.table import Names, Table
from dualgap.errors import InvalidInput, enforce, quoted, unknown
from dualgap.results import DatasetDescription
from dualgap.settings import Limits
from dualgap.spec.data import Format, UploadOptions

__all__ = ["Table", "format_of", "ingest", "load"]

# Published datasets use these for tables and LIBSVM files alike.
_PLAIN_TEXT = ("", "data", "dat", "tab", "train", "test", "t", "tr", "val")


def format_of(name: str, options: UploadOptions) -> str:
    ending = PurePosixPath(name.lower().removesuffix(".gz")).suffix.removeprefix(".")
    chosen = options.format or ("txt" if ending in _PLAIN_TEXT else ending)
    if chosen not in get_args(Format):
        raise InvalidInput(
            "/name",
            f"Files ending in {quoted('.' + ending)} are not read. Save it as one of "
            f"{', '.join(get_args(Format))}, or name its real format with the format option.",
        )
    return chosen


def ingest(
    upload_path: Path, folder: Path, name: str, options: UploadOptions, limits: Limits
) -> DatasetDescription:
    """Read a file into `folder`, which appears whole or not at all."""
    import pyarrow as pa  # slow to import, and workers need none of it

    from dualgap.datasets.readers import read

    file_format = format_of(name, options)
    size = upload_path.stat().st_size
    enforce(limits, "max_upload_bytes", size, "bytes in the file")
    if not size:
        raise InvalidInput("", "The file is empty.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    contents = read(upload_path, file_format, options, limits, folder.parent)
    names = Names([column.name for column in contents.columns])
    if options.target is not None:
        if (position := names.find(options.target)) is None:
            raise InvalidInput("/target", unknown("column", options.target, names))
        contents.target = names[position]
    elif contents.matrix is not None and "y" in names:
        contents.target = "y"
    description = store(contents, folder, name)
    del contents
    pa.default_memory_pool().release_unused()  # or a job in this process adds to it
    return description
