"""Turns an uploaded text file, gzipped or not, into plain UTF-8 on disk."""

import codecs
import gzip
import re
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

import charset_normalizer

from dualgap.errors import InvalidInput, enforce, quoted
from dualgap.settings import Limits

_CHUNK = 1 << 20
_SAMPLE = 1 << 14
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive, such as xlsx or npz",
    b"PAR1\x15": "a parquet file",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x80\x04": "a pickle",
    b"\x80\x05": "a pickle",
    b"%PDF-": "a PDF",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b'{"': "JSON",
    b'[{"': "JSON",
}


def as_utf8(
    path: Path, scratch: Path, encoding: str | None, limits: Limits
) -> tuple[Path, list[str]]:
    """The file itself if it is UTF-8 already, else a copy in `scratch`; and any warning."""
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    if is_gzipped:
        with gzip.open(path) as source, (path := scratch / "unzipped").open("wb") as target:
            target.writelines(_chunks(source, limits))
    chosen = encoding or _encoding(path, limits)
    if chosen == "utf_8":
        return path, []
    try:
        "".encode(chosen)  # refuses codecs that are not text encodings, such as zlib
        with path.open("rb") as plain, (scratch / "decoded").open("wb") as target:
            target.writelines(map(str.encode, codecs.iterdecode(_chunks(plain, limits), chosen)))
    except (LookupError, UnicodeError) as error:
        raise InvalidInput("/encoding", f"This is not {quoted(chosen)} text: {error}.") from error
    guessed = "Read as Windows-1252 text. If letters look wrong, set the encoding option."
    return scratch / "decoded", [guessed] if chosen == "cp1252" and not encoding else []


def _chunks(file: BufferedIOBase, limits: Limits) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK):
        enforce(limits, "max_decompressed_bytes", file.tell(), "bytes after decompression")
        yield chunk


def _encoding(path: Path, limits: Limits) -> str:
    with path.open("rb") as file:
        head = file.read(_SAMPLE)
        for magic, kind in _NOT_TEXT.items():
            if head.startswith(magic):
                raise InvalidInput("", f"This is not a table in text but {kind}.")
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf_16"
        file.seek(0)
        sample = b""  # only lines with other letters than ASCII's say anything of the encoding
        for chunk in _chunks(file, limits):
            if not chunk.isascii() and len(sample) < _SAMPLE:
                lines = (chunk + file.readline(_CHUNK)).splitlines(keepends=True)[:200_000]
                sample += b"".join([line for line in lines if not line.isascii()][:200])
    if head.count(0) > len(head) // 4 or re.search(rb"[\x01-\x06].*[\x01-\x06]", head[:200]):
        detail = "The file is not text. If it is UTF-16, set the encoding option to utf-16-le."
        raise InvalidInput("", detail)
    found = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "cp1252"], threshold=1e9)
    names = {name for match in found for name in match.could_be_from_charset}
    if "utf_8" in names:
        return "utf_8"
    if names and not re.search(rb"[\x80-\xff]{5}", sample):
        return "cp1252"  # whose languages never have five accented letters in a row
    raise InvalidInput(
        "/encoding",
        "The text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or name its encoding "
        "(such as cp1251, cp932 or gbk) in the encoding option.",
    )
