"""Excel workbooks. A sheet is read as the CSV file that it would be saved as."""

import re
import zipfile
from datetime import datetime, time
from itertools import chain
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dualgap.datasets.cells import Spelling
from dualgap.datasets.frames import gather_rows, to_contents
from dualgap.datasets.layout import SAMPLE_ROWS, Row, filled, find_layout, split_list
from dualgap.datasets.npz import open_archive
from dualgap.datasets.numbers import decimal_mark
from dualgap.datasets.storage import Contents
from dualgap.datasets.table import plain
from dualgap.errors import InvalidInput, enforce, listing, quoted, unknown
from dualgap.settings import Limits
from dualgap.spec import UploadOptions

_BYTES_PER_CELL = 100  # in the reader's grid and as a Python object, empty or not
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)([0-9]+)["'][^<>/]*>""")


def read_workbook(path: Path, options: UploadOptions, limits: Limits) -> Contents:
    with open_archive(path, limits) as archive:
        spanned = 0
        for member in archive.infolist():
            rows, columns = _extent(archive, member)
            spanned += rows * columns
            what = f"bytes for a sheet that spans {rows:,} rows and {columns:,} columns"
            enforce(limits, "max_decompressed_bytes", spanned * _BYTES_PER_CELL, what)
    try:
        with path.open("rb") as file:
            name, cells, others = _sheet(CalamineWorkbook.from_filelike(file), options.sheet)
    except CalamineError as error:
        raise InvalidInput("", f"This is not a whole, readable xlsx file: {error}") from error
    sample = [_texts(row) for row in cells[: SAMPLE_ROWS + (options.skip_rows or 0)]]
    layout = find_layout(sample, options)
    if others:
        layout.warnings.append(f"Read the sheet {quoted(name)}, and not {listing(others)}.")
    body = cells[layout.first_data_row :]
    typed_in = (cell for cell in chain.from_iterable(body[:SAMPLE_ROWS]) if isinstance(cell, str))
    mark = options.decimal or decimal_mark(typed_in) or "."
    texts = (_texts(row, mark) for row in body)
    grid = gather_rows(enumerate(texts, layout.first_data_row + 1), layout, limits)
    spelling = Spelling(tuple(split_list(options.missing_values)), mark)
    return to_contents("xlsx", grid, layout, spelling)


def _extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[int, int]:
    """The reader fills the rectangle around a sheet's cells, however few and far apart they are."""
    rows = columns = 0
    with archive.open(member) as file:  # reading it all also proves its declared size
        tail = b""
        while chunk := file.read(1 << 20):
            if found := _CELL.findall(tail + chunk):
                letters, numbers = map(set, zip(*found, strict=True))
                rows = max(rows, *(int(number[:18]) for number in numbers))
                columns = max(columns, *(_column_number(name[:12]) for name in letters))
            tail = chunk[-200:]
    return rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1]))


def _sheet(book: CalamineWorkbook, wanted: str | None) -> tuple[str, list[list], list[str]]:
    """The sheet that is asked for, or the only one with a table; and the others with cells."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        if wanted not in (known := [sheet.name for sheet in sheets]):
            raise InvalidInput("/sheet", unknown("sheet", wanted, known))
        names = [wanted]
    used, tables = {}, []
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        top = [_texts(row) for row in sheet.to_python(nrows=SAMPLE_ROWS)]
        if any(map(filled, top)):
            used[name] = sheet
        if sum(len(filled(row)) > 1 for row in top) > 2:
            tables.append(name)
    if not (tables := tables or list(used)):
        raise InvalidInput("", "The workbook has no data.")
    if len(tables) > 1:
        detail = (
            f"Several sheets hold a table: {listing(tables)}. Choose one with the sheet option."
        )
        raise InvalidInput("/sheet", detail)
    cells = used[tables[0]].to_python(skip_empty_area=False)
    _fill_merged(cells, used[tables[0]].merged_cell_ranges or [])
    margin = min(next((j for j, cell in enumerate(row) if cell != ""), len(row)) for row in cells)
    cells = [row[margin:] for row in cells] if margin else cells
    return tables[0], cells, [name for name in used if name != tables[0]]


def _fill_merged(cells: list[list], ranges: list) -> None:
    """A cell merged over several rows is stored once, and meant for them all."""
    for (top, left), (bottom, _) in ranges:
        for row in range(top + 1, min(bottom + 1, len(cells))):
            if left >= len(cells[row]) or cells[top][left] == "" or cells[row][left] != "":
                break
            cells[row][left] = cells[top][left]


def _texts(row: list, mark: str = ".") -> Row:
    return [cell if isinstance(cell, str) else _text(cell, mark) for cell in row]


def _text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return str(plain(cell)).replace(".", mark)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
