"""CSV, TSV and other delimited text. Arrow reads a regular file, and `csv` any other."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dualgap.datasets.cells import Spelling
from dualgap.datasets.frames import enforce_shape, gather_rows, to_contents
from dualgap.datasets.layout import SAMPLE_ROWS, Layout, Row, filled, find_layout, split_list
from dualgap.datasets.numbers import MISSING_NUMBER, decimal_mark, marks_that_fit
from dualgap.datasets.storage import Contents
from dualgap.errors import InvalidInput, enforce, listing, quoted
from dualgap.settings import Limits
from dualgap.spec import UploadOptions

_LONGEST_LINE = 1 << 24
_SAMPLE_CHARACTERS = 1 << 18
_TAIL_BYTES = 1 << 12
_PLAIN = r" *[-+]?[0-9]*[{mark}]?[0-9]+([eE][-+]?[0-9]+)? *"
csv.field_size_limit(_LONGEST_LINE)


def read_delimited(
    path: Path, file_format: str, options: UploadOptions, limits: Limits
) -> Contents:
    head = _head(path, options.skip_rows or 0, limits)
    delimiter = options.delimiter or _delimiter(head[options.skip_rows or 0 :], file_format)
    numbered = list(_rows(head, delimiter))
    sample = [row for _, row in numbered]
    enforce(limits, "max_columns", max(map(len, sample), default=0), "columns")
    layout = find_layout(sample, options)
    body = sample[layout.first_data_row :]
    if delimiter != "," and _has_unnamed_labels(body, layout):
        layout.names.insert(0, "")
    spelling = Spelling(
        tuple(split_list(options.missing_values)),
        options.decimal or decimal_mark(islice(chain.from_iterable(body), 20_000)),
        point_is_likely=delimiter != ";",
    )
    grid = None
    if body and delimiter != " " and len(layout.names) > 1:
        lines_above = numbered[layout.first_data_row][0] - 1
        grid = _read_regular(path, delimiter, lines_above, layout, body, spelling, limits)
    if grid is None:
        rows = islice(_rows(_lines(path), delimiter), layout.first_data_row, None)
        grid = gather_rows(rows, layout, limits)
    contents = to_contents(file_format, grid, layout, spelling)
    _refuse_swallowed_rows(contents, delimiter)
    return contents


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig") as file:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise InvalidInput("", f"A line is over {_LONGEST_LINE:,} characters long.")
            yield line


def _head(path: Path, skipped: int, limits: Limits) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in islice(_lines(path), SAMPLE_ROWS + skipped):
        lines.append(line)
        enforce(limits, "max_columns", max(map(line.count, ",;\t")) // 2, "columns")
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) > skipped + 8:
            break
    if lines and re.fullmatch(r'"?sep=."?\s*', lines[0]):  # a hint for Excel, not a row
        lines[0] = "\n"
    return lines


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of the line on which it starts."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput("", f"Line {start} opens a quote that is never closed.") from error


def _delimiter(head: list[str], file_format: str) -> str:
    """The one that splits most lines alike. `csv.Sniffer` trips on titles and decimal commas."""

    def merit(delimiter: str) -> tuple[float, float]:
        rows = [row for _, row in _rows(head[:100], delimiter) if filled(row)]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        if width < 2 or count < len(rows) / 2:
            return 0, 0
        cells = [cell for row in rows for cell in row[:50]]
        numbers = sum(bool(marks_that_fit(cell)) for cell in cells) / len(cells)
        if delimiter == " " and numbers < 0.25:
            return 0, 0
        if delimiter == "," and width == 2 and len(rows[0]) == 1 and _is_comma_column(rows):
            return 0, 0
        # Semicolons and tabs are rare inside cells, so where they split lines they are meant to.
        return count / len(rows) * {",": 0.8, "|": 0.7, " ": 0.4}.get(delimiter, 1), numbers

    merits = {delimiter: merit(delimiter) for delimiter in ("\t", ";", ",", "|")}
    if not any(score for score, _ in merits.values()):
        merits[" "] = merit(" ")
    best = max(merits, key=merits.__getitem__)
    if merits[best][0]:
        return best
    first = next((line for line in head if line.strip()), "")
    return max("\t;,", key=first.count)


def _is_comma_column(rows: list[Row]) -> bool:
    """One name above numbers with a decimal comma."""
    return all("," in marks_that_fit(",".join(row)) for row in rows[1:])


def _has_unnamed_labels(body: list[Row], layout: Layout) -> bool:
    """R's write.table starts each row with a label, and gives that column no name."""
    rows = [row for row in body if filled(row)]
    return (
        layout.has_header
        and all(len(row) == len(layout.names) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows) > 1
    )


def _end_of_table(path: Path, delimiter: str) -> tuple[int, list[str]]:
    """Where the closing notes begin, which Arrow would stop at, and what they say."""
    end = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(end - _TAIL_BYTES, 0))
        lines = file.read().splitlines(keepends=True)[1:]
    notes: list[str] = []
    for line in reversed(lines):
        text = line.decode().strip("\r\n")
        if delimiter in text or '"' in text or marks_that_fit(text):
            break
        end -= len(line)
        notes[:0] = filled([text])
    return end, notes


def _has_spaced_quote(cells: pa.Array) -> bool:
    """Arrow takes a quote after a space for part of the text."""
    if pa.types.is_floating(cells.type):
        return False
    texts = getattr(cells, "dictionary", cells)
    return bool(pc.any(pc.match_substring_regex(texts, '^ +"')).as_py())


def _read_regular(
    path: Path,
    delimiter: str,
    lines_above: int,
    layout: Layout,
    body: list[Row],
    spelling: Spelling,
    limits: Limits,
) -> list[pa.ChunkedArray] | None:
    """Parse as numbers the columns that begin as such; failing that, read them all as text."""
    width = len(layout.names)
    mark = spelling.mark or "."
    plain = re.compile(_PLAIN.format(mark=mark))
    rows = [row for row in body if len(row) == width][: max(3, 20_000 // width)]
    is_settled = spelling.mark is not None or spelling.point_is_likely
    kinds = []
    for cells in zip(*rows, strict=True):
        present = [cell for cell in cells if cell not in MISSING_NUMBER]
        is_numeric = is_settled and present and all(map(plain.fullmatch, present))
        kinds.append(pa.float64() if is_numeric else pa.dictionary(pa.int32(), pa.string()))
    names = [str(index) for index in range(width)]
    block = max(1 << 20, 400 * sum(map(len, rows[0]))) if rows else 0
    end, notes = _end_of_table(path, delimiter)
    for types in (kinds, [pa.string()] * width) if rows else ():
        with suppress(pa.ArrowInvalid), pa.OSFile(str(path)) as file:
            reader = pyarrow.csv.open_csv(
                file.get_stream(0, end),
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=lines_above, block_size=min(block, 1 << 26)
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=[*MISSING_NUMBER, *spelling.missing],
                    decimal_point=mark,
                ),
            )
            batches, count = [], 0
            for batch in reader:
                count += batch.num_rows
                enforce_shape(limits, count, width)
                if any(map(_has_spaced_quote, batch.columns)):
                    return None
                batches.append(batch)
            if notes:
                layout.warnings.append(f"Skipped what stands below the table: {listing(notes)}.")
            return list(pa.Table.from_batches(batches, reader.schema).columns)
    return None


def _refuse_swallowed_rows(contents: Contents, delimiter: str) -> None:
    """A quote left open takes the lines after it into one cell, and no parser can tell."""
    separators = max(len(contents.columns) - 1, 1)
    for column in contents.columns:
        for code, level in enumerate(column.levels):
            lines = level.split("\n")[1:]
            if lines and all(line.count(delimiter) >= separators for line in lines[:-1] or lines):
                row = int((column.values == code).argmax()) + 1
                raise InvalidInput(
                    "",
                    f"Row {row} of column {quoted(column.name)} opens a quote that swallows the "
                    f"lines after it: {quoted(level)}. Close or remove the quote.",
                )
