"""From a grid of cells to typed columns, without what surrounds the data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dualgap.datasets.cells import Spelling, number_column, text_column
from dualgap.datasets.layout import Layout, Row, filled
from dualgap.datasets.storage import Contents
from dualgap.datasets.table import Column
from dualgap.errors import InvalidInput, counted, enforce, listing, quoted
from dualgap.settings import Limits

_SUMMARY = re.compile(
    r"((grand|sub) ?)?(total[es]?|sum|summe|somme|suma|gesamt\w*|totaal)\b.{0,12}|(average|mean):?",
    re.IGNORECASE,
)
_TOTALS = frozenset({"total", "subtotal", "grand total"})
_LONGEST_NAME = 1_000


def enforce_shape(limits: Limits, rows: int, columns: int) -> None:
    enforce(limits, "max_columns", columns, "columns")
    enforce(limits, "max_rows", rows, "rows")
    enforce(limits, "max_decompressed_bytes", 8 * rows * columns, "bytes once read as numbers")


def gather_rows(
    rows: Iterable[tuple[int, Row]], layout: Layout, limits: Limits
) -> list[pa.ChunkedArray]:
    """Columns of text from numbered lines, which may be blank or ragged."""
    width = len(layout.names)
    even = _even_rows(rows, layout)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    count = 0
    while batch := list(islice(even, max(16, 200_000 // width))):
        count += len(batch)
        enforce_shape(limits, count, width)
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _even_rows(rows: Iterable[tuple[int, Row]], layout: Layout) -> Iterator[Row]:
    """A line of one cell is a note if no data follows it, or if it starts with #."""
    width = len(layout.names)
    named = max((index + 1 for index, name in enumerate(layout.names) if name), default=width)
    notes: list[tuple[int, Row]] = []
    for line, row in rows:
        if not (text := "".join(row).strip()):
            if len(row) == width:  # kept for now, since it sets closing notes apart
                yield row
        elif len(row) < named and "\n" in row[-1]:
            raise InvalidInput("", f"Line {line} opens a quote that takes in the lines after it.")
        elif len(row) == 1 < named and text.startswith("#"):
            continue
        elif len(row) == 1 < named and not re.fullmatch(r"[-+\d.]+", text) and len(notes) < 100:
            notes.append((line, row))
        elif not notes and len(row) >= named and not filled(row[width:]):
            yield row if len(row) == width else (row + [""] * width)[:width]
        else:
            line, row = notes[0] if notes else (line, row)
            hint = "A cell that holds the separator must be in quotes."
            raise InvalidInput(
                "",
                f"Line {line} has {counted(len(row), 'cell')} for {named:,} columns: "
                f"{listing(row)}. {hint if len(row) > named else 'Is it cut short?'}",
            )
    if notes:
        texts = listing([row[0] for _, row in notes])
        layout.warnings.append(f"Skipped what stands below the table: {texts}.")


def typed_column(name: str, cells: pa.ChunkedArray, spelling: Spelling) -> Column:
    if pa.types.is_floating(cells.type):
        return number_column(name, cells.to_numpy(), spelling)
    return text_column(name, cells, spelling)


def to_contents(
    file_format: str, grid: list[pa.ChunkedArray], layout: Layout, spelling: Spelling
) -> Contents:
    def typed(rows: NDArray[np.intp] | None) -> list[Column]:
        cells = grid if rows is None else [column.take(rows) for column in grid]
        if len(cells[0]) < 20_000:
            return list(map(typed_column, names, cells, [spelling] * len(cells)))
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return list(pool.map(typed_column, names, cells, [spelling] * len(cells)))

    names = [name or f"x{index}" for index, name in enumerate(layout.names)]
    columns = typed(None)
    if not spelling.is_typed and (rows := _data_rows(columns, layout.warnings)) is not None:
        columns = typed(rows)
    if not len(columns[0].values):
        raise InvalidInput("", "The file has column names but no rows of data.")
    columns = _meant_columns(columns, layout)
    check_names([column.name for column in columns])
    layout.warnings.extend(_inner_totals(columns))
    return Contents(file_format, columns, has_header=layout.has_header, warnings=layout.warnings)


def check_names(names: list[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        detail = f"{count} columns are named {quoted(name)}."
        raise InvalidInput("", f"{detail} Rename them, or give all names in the columns option.")
    if len(longest := max(names, key=len)) > _LONGEST_NAME:
        detail = f"The column name {quoted(longest)} is over {_LONGEST_NAME:,} characters long."
        raise InvalidInput("", detail)


def _data_rows(columns: list[Column], warnings: list[str]) -> NDArray[np.intp] | None:
    """The rows left without blank ones, closing notes and totals; None if that is all of them."""
    count = len(columns[0].values)
    cells = np.full(count, len(columns))
    for column in columns:
        if column.missing:
            cells -= column.gaps()
    if len(repeats := _repeated_headers(columns)):
        warnings.append(f"Skipped {counted(len(repeats), 'row')} repeating the column names.")
    kept = np.flatnonzero(cells) if len(columns) > 1 else np.arange(count)
    kept = np.setdiff1d(kept, repeats) if len(repeats) else kept
    end = len(kept)
    while end > 1 and cells[kept[end - 1]] == 1 and len(kept) - end < 20:
        end -= 1
    apart = [index for index in range(end, len(kept)) if kept[index] > kept[index - 1] + 1]
    if apart and (notes := _words(columns, kept[apart[0] :])):
        warnings.append(f"Skipped what stands below the table: {listing(notes)}.")
        kept = kept[: apart[0]]
    if len(kept) > 2 and _is_summary(columns, kept):
        warnings.append(f"Skipped row {len(kept):,}, the last, which sums up the rows above it.")
        kept = kept[:-1]
    if len(kept) and len(columns) > 1 and len(blank := np.flatnonzero(cells[: kept[-1]] == 0)):
        where = f"the first after row {blank[0]:,}"
        warnings.append(f"Skipped {counted(len(blank), 'row')} with every cell missing, {where}.")
    return None if len(kept) == count else kept


def _repeated_headers(columns: list[Column]) -> NDArray[np.intp]:
    """Files that were joined end to end each bring their row of names."""
    if len(columns) < 2 or not all(column.name in column.levels for column in columns):
        return np.empty(0, np.intp)
    matches = [column.values == column.levels.index(column.name) for column in columns]
    return np.flatnonzero(np.all(matches, axis=0))


def _inner_totals(columns: list[Column]) -> Iterator[str]:
    """Nothing proves that these are sums, so they stay."""
    for column in columns:
        for code, level in enumerate(column.levels if column.kind == "category" else ()):
            if level.casefold() in _TOTALS:
                row = np.argmax(column.values == code) + 1
                found = f"Column {quoted(column.name)} has {quoted(level)} in row {row:,}."
                yield f"{found} If such rows sum up others, leave them out with where."


def _words(columns: list[Column], rows: NDArray[np.intp]) -> list[str]:
    return [
        column.levels[code]
        for column in columns
        if not column.is_numeric
        for code in column.values[rows]
        if code >= 0
    ]


def _is_summary(columns: list[Column], kept: NDArray[np.intp]) -> bool:
    """Whether the last row holds totals: labelled so and agreeing once, or agreeing throughout."""
    last, words = kept[-1], _words(columns, kept[-1:])
    is_labelled = any(map(_SUMMARY.fullmatch, words))
    if words and not is_labelled:
        return False
    agreeing = 0
    for column in columns:
        if not column.is_numeric or np.isnan(claimed := column.values[last]):
            continue
        above = column.values[:last]
        above = above[~np.isnan(above)]
        with np.errstate(over="ignore", invalid="ignore"):
            total = above.sum()
        if is_labelled and len(above):
            agreeing += bool(np.isclose(claimed, [total, total / len(above)], 5e-3, 0).any())
        elif np.count_nonzero(above) > 2 and np.isclose(claimed, total, 1e-9, 0):
            agreeing += bool(claimed not in above)
        else:
            return False
    # In a short table of small counts, one row can be the sum of the others by chance.
    is_unlikely = len(kept) > 5 or not all(column.is_numeric for column in columns)
    return agreeing >= 1 if is_labelled else agreeing >= 2 and is_unlikely


def _meant_columns(columns: list[Column], layout: Layout) -> list[Column]:
    """Without unnamed columns that are empty, or that number the rows as pandas and R do."""
    meant = []
    for index, (column, name) in enumerate(zip(columns, layout.names, strict=True)):
        rows = len(column.values)
        at_edge = layout.has_header or index == len(columns) - 1
        if not name and column.missing == rows and at_edge:
            continue
        is_index = name in ("", "Unnamed: 0") and index == 0 and layout.has_header
        if is_index and len(columns) > 1 and _labels_rows(column):
            layout.warnings.append("Skipped the first column, which has no name and labels rows.")
            continue
        meant.append(column)
    if not meant:
        raise InvalidInput("", "The file has no data.")
    return meant


def _labels_rows(column: Column) -> bool:
    if column.is_numeric:
        return bool(np.all(column.values == np.round(column.values)))
    return len(column.levels) == len(column.values)
