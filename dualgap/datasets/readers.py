"""Chooses the reader for a file, and turns a library's failure into a refusal."""

import gzip
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from dualgap.datasets import libsvm
from dualgap.datasets.delimited import read_delimited
from dualgap.datasets.npz import read_npz
from dualgap.datasets.parquet import read_parquet
from dualgap.datasets.storage import Contents
from dualgap.datasets.text import as_utf8
from dualgap.datasets.workbook import read_workbook
from dualgap.errors import InvalidInput
from dualgap.settings import Limits
from dualgap.spec import UploadOptions

_BINARY = {"npz": read_npz, "parquet": read_parquet, "xlsx": read_workbook}
_DAMAGE = (
    EOFError,
    NotImplementedError,  # a zip's rare compression methods
    UnicodeError,
    gzip.BadGzipFile,
    pa.ArrowInvalid,
    zipfile.BadZipFile,
    zlib.error,
)


def read(
    path: Path, file_format: str, options: UploadOptions, limits: Limits, scratch_in: Path
) -> Contents:
    try:
        if file_format in _BINARY:
            return _BINARY[file_format](path, options, limits)
        with TemporaryDirectory(dir=scratch_in, prefix=".reading-") as scratch:
            text, warnings = as_utf8(path, Path(scratch), options.encoding, limits)
            if file_format in ("svm", "libsvm") or (
                file_format == "txt" and libsvm.resembles(text)
            ):
                return libsvm.read_libsvm(text, limits)
            contents = read_delimited(text, file_format, options, limits)
            contents.warnings[:0] = warnings
            return contents
    except _DAMAGE as error:
        detail = f"This is not a whole, readable {file_format} file: {str(error)[:200]}"
        raise InvalidInput("", detail) from error
