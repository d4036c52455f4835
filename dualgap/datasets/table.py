"""Data as jobs see it, whether it was uploaded or sent inline."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy import sparse

from dualgap.errors import InvalidInput, unknown

Rows = NDArray[np.intp] | None  # None is every row
Kind = Literal["number", "category", "date", "text", "mixed"]
EXACT_INTEGERS = 2.0**53


def tidy(text: str) -> str:
    """The form in which names and levels are kept and compared."""
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
    return text.strip().strip("\0\ufeff\u200b").strip()


def plain(number: float) -> int | float:
    """A number as its user wrote it: 3, not 3.0."""
    return int(number) if number.is_integer() and abs(number) < EXACT_INTEGERS else number


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Blocks of rows small enough to stay in the cache while their columns are filled."""
    step = max(64, (1 << 16) // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


class Names(Sequence[str]):
    """Names with fast lookup. Given a count, they are x0, x1, ... and take no memory."""

    def __init__(self, names: list[str] | int) -> None:
        self.given = None if isinstance(names, int) else names
        self._count = names if isinstance(names, int) else len(names)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if self.given is not None:
            return self.given[index]
        chosen = range(self._count)[index]
        return [f"x{j}" for j in chosen] if isinstance(chosen, range) else f"x{chosen}"

    def __iter__(self) -> Iterator[str]:
        return iter(self[:] if self.given is None else self.given)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Names) and self.stored == other.stored

    @property
    def stored(self) -> list[str] | int:
        return self._count if self.given is None else self.given

    @cached_property
    def json(self) -> bytes:
        """The list of them, made without a string for each numbered name."""
        if self.given is not None or not self._count:
            return orjson.dumps(self[:])
        numbers = orjson.dumps(np.arange(self._count), option=orjson.OPT_SERIALIZE_NUMPY)
        return b'["x%b"]' % numbers[1:-1].replace(b",", b'","x')

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self)}

    @cached_property
    def _folded_positions(self) -> dict[str, int | None]:
        positions: dict[str, int | None] = {}
        for index, name in enumerate(self):
            key = tidy(name).casefold()
            positions[key] = None if key in positions else index
        return positions

    def find(self, name: str) -> int | None:
        """Where `name` is. Letter case counts only if it tells two names apart."""
        if self.given is None:
            numbered = re.fullmatch(r"[xX](0|[1-9][0-9]{0,15})", name)
            return int(numbered[1]) if numbered and int(numbered[1]) < self._count else None
        if name in self._positions:
            return self._positions[name]
        return self._folded_positions.get(tidy(name).casefold())


@dataclass(eq=False)
class Column:
    """Numbers with NaN for missing, or codes into sorted levels with -1 for missing.

    The statistics are computed on first use; a stored dataset comes with them filled in.
    """

    name: str
    values: NDArray[Any]
    kind: Kind = "number"
    level_source: list[str] | Path = field(default_factory=list)
    note: str | None = None  # why it is not a feature as it stands

    @property
    def is_numeric(self) -> bool:
        return self.kind == "number"

    @cached_property
    def levels(self) -> list[str]:
        source = self.level_source
        return json.loads(source.read_bytes()) if isinstance(source, Path) else source

    @cached_property
    def missing(self) -> int:
        return int(np.count_nonzero(self.gaps()))

    @cached_property
    def minimum(self) -> float:
        return float(np.fmin.reduce(self.values))

    @cached_property
    def distinct(self) -> list[Any]:
        """The numbers or levels that occur, sorted."""
        if self.is_numeric:
            return [plain(number) for number in np.unique(self.values[~self.gaps()]).tolist()]
        counts = np.bincount(self.values + 1, minlength=len(self.levels) + 1)
        return [self.levels[code] for code in np.flatnonzero(counts[1:])]

    def gaps(self) -> NDArray[np.bool_]:
        return np.isnan(self.values) if self.is_numeric else self.values < 0

    def cell(self, row: int) -> int | float | str:
        value = self.values[row]
        return plain(float(value)) if self.is_numeric else self.levels[value]

    def take(self, rows: Rows) -> "Column":
        if rows is None:
            return self
        return Column(self.name, self.values[rows], self.kind, self.level_source, self.note)


def coded_column(name: str, cells: Sequence[str | None]) -> Column:
    levels = sorted({cell for cell in cells if cell is not None})
    code_of = {None: -1} | {level: code for code, level in enumerate(levels)}
    return Column(name, np.array([code_of[cell] for cell in cells], np.int32), "category", levels)


@dataclass(eq=False)
class Table:
    """A row-major matrix of numeric columns, which a job can use in place, and other columns."""

    matrix: Any  # a float64 array, or CSR
    matrix_names: Names
    columns: dict[str, Column] = field(default_factory=dict)  # may include the matrix's
    is_array: bool = False  # the features are the matrix's columns, as in an npz or LIBSVM file
    incomplete: list[int] = field(default_factory=list)  # the matrix's columns with missing cells
    has_header: bool = True
    first_index: int | None = None  # what a LIBSVM file calls its first column
    target: str | None = None  # of a job that names none
    warnings: list[str] = field(default_factory=list)  # from reading the file

    @property
    def rows(self) -> int:
        return int(self.matrix.shape[0])

    @cached_property
    def column_names(self) -> Names:
        return Names(list(self.columns))

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name."""
        for names in (self.column_names, self.matrix_names):
            if (index := names.find(name)) is not None:
                return str(names[index])
        return None

    def require(self, name: str, pointer: str) -> str:
        if (found := self.find(name)) is None:
            known = [*self.columns, *(self.matrix_names[:5_000] if self.is_array else ())]
            raise InvalidInput(pointer, unknown("column", name, known))
        return found

    def slot(self, name: str) -> int | None:
        """Where a column, in the table's own spelling, lies in the matrix."""
        if self.is_array and name in self.columns:
            return None
        index = self.matrix_names.find(name)
        return index if index is not None and self.matrix_names[index] == name else None

    def column(self, name: str) -> Column:
        if name in self.columns:
            return self.columns[name]
        slot = self.slot(name)
        if sparse.issparse(self.matrix):
            return Column(name, self.matrix[:, [slot]].toarray().ravel())
        return Column(name, self.matrix[:, slot])
