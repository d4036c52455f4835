"""Finds the header and the first row of data among the top rows of a sheet or text file."""

import csv
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NoReturn

from dualgap.datasets.numbers import MISSING_NUMBER, marks_that_fit
from dualgap.datasets.table import tidy
from dualgap.errors import InvalidInput, listing, quoted
from dualgap.spec import UploadOptions

Row = list[str]
SAMPLE_ROWS = 300
_JUDGED_ROWS = 30


@dataclass
class Layout:
    names: list[str]  # "" where a column has none
    first_data_row: int
    has_header: bool
    warnings: list[str] = field(default_factory=list)


def split_list(text: str | None) -> list[str]:
    """A comma-separated option. An item that holds a comma is quoted, as in CSV."""
    line = " ".join((text or "").splitlines())
    return [tidy(item) for item in next(csv.reader([line], skipinitialspace=True), [])]


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell.strip()]


def find_layout(sample: list[Row], options: UploadOptions) -> Layout:
    rows = [[tidy(cell) for cell in row] for row in sample]
    used = [index for index in range(options.skip_rows or 0, len(rows)) if any(rows[index])]
    if not used:
        raise InvalidInput("", "The file has no rows.")
    body = [rows[index] for index in used[len(used) // 2 :][-_JUDGED_ROWS:]]
    numeric = _numeric_columns(body)
    top = used[0] if options.skip_rows is not None else _top_row(rows, used, body, numeric)
    first, given = rows[top], split_list(options.columns)
    below = [row for row in rows[top + 1 :] if any(row)]

    has_header = options.header
    if has_header is None and given:
        has_number = any(marks_that_fit(first[j]) for j in numeric if j < len(first))
        has_header = filled(first) == given or (bool(numeric) and not has_number)
    elif has_header is None:
        has_header = not _lacks_header(first, below, numeric)
    names = given or (first if has_header else [""] * len(first))
    if given and not len(filled(first)) <= len(given) <= len(first):
        detail = f"{len(given):,} names are given for {len(first):,} columns."
        raise InvalidInput("/columns", detail)
    names = names + [""] * (len(first) - len(names))

    layout = Layout(names, top + has_header, has_header or bool(given))
    above = [filled(rows[index]) for index in used if index < top]
    if sum(len(row) > 1 and all(map(marks_that_fit, row)) for row in above) > 1:
        detail = f"Rows of numbers stand above a table that starts at {quoted(', '.join(first))}."
        raise InvalidInput("/skip_rows", f"{detail} Keep one table, or set the skip_rows option.")
    if above:
        skipped = listing([" ".join(row) for row in above])
        layout.warnings.append(f"Skipped what stands above the table: {skipped}.")
    if has_header and _starts_with_units(below, numeric, split_list(options.missing_values)):
        layout.first_data_row = used[used.index(top) + 1] + 1
        layout.warnings.append(f"Skipped the units under the names: {listing(filled(below[0]))}.")
    if options.header is None and has_header and given and filled(first) != given:
        layout.warnings.append(f"The given names replace those of the first row: {listing(first)}.")
    if options.header is None and not layout.has_header:
        layout.warnings.append("The first row holds data, so the columns are named x0, x1, ...")
    return layout


def _numeric_columns(body: list[Row]) -> list[int]:
    votes: Counter[int] = Counter()
    for row in body[: max(3, 20_000 // len(body[0]))]:
        for index, cell in enumerate(row):
            if cell not in MISSING_NUMBER:
                votes[index] += 1 if marks_that_fit(cell) else -1
    return [index for index, vote in votes.items() if vote > 0]


def _is_data(row: Row, numeric: list[int]) -> bool:
    """Whether a row has numbers, and no words, in the numeric columns."""
    cells = [row[j] for j in numeric if j < len(row) and row[j] not in (*MISSING_NUMBER, "?")]
    return bool(cells) and all(map(marks_that_fit, cells))


def _top_row(rows: list[Row], used: list[int], body: list[Row], numeric: list[int]) -> int:
    """The header, or the first row of data if there is none. Titles and notes are narrower."""
    width = max(len(filled(row)) for row in body)
    span = Counter(map(len, body)).most_common(1)[0][0]
    candidates: list[tuple[int, bool, int]] = []
    for index in used[:100]:
        row = rows[index]
        count = len(filled(row))
        if not candidates and len(row) == span and _opens_numbers(rows, index, numeric):
            return index
        is_comment = row[0].startswith("#") and len(row) != span
        if is_comment or (count <= width / 2 and not (count > 1 and _is_data(row, numeric))):
            continue
        follows_gap = index > 0 and not any(rows[index - 1])
        if _is_data(row, numeric) and count >= min(width, 3):
            return min(candidates)[-1] if candidates else index
        if not numeric and count >= width:
            return index
        candidates.append((-len(set(filled(row))), not follows_gap, index))
        if not numeric and len(candidates) > 3:
            return candidates[0][-1]
    return min(candidates[:3])[-1] if candidates else used[0]


def _opens_numbers(rows: list[Row], index: int, numeric: list[int]) -> bool:
    """A row of few cells is data, not a title, if it holds numbers and no names follow it."""
    pair = rows[index : index + 2]
    return all(map(marks_that_fit, filled(pair[0]))) and all(_is_data(row, numeric) for row in pair)


def _starts_with_units(rows: list[Row], numeric: list[int], missing: list[str]) -> bool:
    """Words in the numeric columns, and elsewhere nothing that the data has too."""
    if len(rows) < 3 or any(map(marks_that_fit, rows[0])):
        return False
    words = {j: cell for j, cell in enumerate(rows[0]) if cell not in (*MISSING_NUMBER, *missing)}
    recurs = any(cell in row[j : j + 1] for j, cell in words.items() for row in rows[1:])
    return len(words.keys() & numeric) > 1 and "?" not in words.values() and not recurs


def _ask_for_header(first: Row) -> NoReturn:
    detail = f"The first row ({quoted(', '.join(first))}) could be names or data."
    raise InvalidInput("/header", f"{detail} Set the header option to true or false.")


def _lacks_header(first: Row, below: list[Row], numeric: list[int]) -> bool:
    """Numbers can be names too: 0, 1, 2 from pandas, or years, or wavelengths."""
    cells = [cell for cell in first if marks_that_fit(cell)]
    rising = all((len(a), a) < (len(b), b) for a, b in pairwise(cells))
    if not _is_data(first, numeric):
        is_counting = rising and all(map(str.isdigit, cells))
        if len(cells) > max(len(numeric) / 2, 1) and not is_counting:
            _ask_for_header(first)  # or it is data with a stray word
        return False
    words = [(j, cell) for j, cell in enumerate(first) if cell and not marks_that_fit(cell)]
    if any(cell in row[j : j + 1] for j, cell in words for row in below):
        return True
    if len(cells) > 1 and cells == [str(j) for j in range(len(cells))]:
        return False
    are_years = all(len(cell) == 4 and cell[:2] in ("19", "20") for cell in cells)
    if rising and are_years and len(cells) > 1:
        return False
    if words or (rising and len(cells) > 5):
        _ask_for_header(first)
    return True
