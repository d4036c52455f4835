"""The data of a job or a prediction: inline numbers, or a stored dataset."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    TypeAdapter,
    WrapValidator,
    model_validator,
)

from dualgap.spec.base import (
    Flag,
    Id,
    Index,
    Names,
    Number,
    Numbers,
    Spec,
    Text,
    either,
    examples,
    one_of,
    refuse,
)


class SparseMatrix(Spec):
    """A matrix in compressed sparse row (CSR) form. Repeated entries are added together."""

    model_config = examples(
        {"shape": [2, 3], "indptr": [0, 1, 3], "indices": [2, 0, 1], "data": [1.5, 4, -1]}
    )

    shape: Annotated[list[Index], Field(min_length=2, max_length=2)]
    """Rows and columns."""
    indptr: Annotated[list[Index], Field(fail_fast=True)]
    """Row i holds the entries from indptr[i] up to, but not including, indptr[i + 1]."""
    indices: Annotated[list[Index], Field(fail_fast=True)]
    """The zero-based column of each entry."""
    data: Numbers
    """The value of each entry."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        rows, columns = self.shape
        if rows == 0 or columns == 0:
            refuse("A matrix needs at least one row and one column.", "shape")
        if len(self.indptr) != rows + 1:
            refuse(f"{rows:,} rows need {rows + 1:,} entries, not {len(self.indptr):,}.", "indptr")
        if len(self.indices) != len(self.data):
            refuse(
                f"There are {len(self.indices):,} indices for {len(self.data):,} values.", "data"
            )
        if (
            self.indptr[0]
            or self.indptr[-1] != len(self.data)
            or sorted(self.indptr) != self.indptr
        ):
            refuse(f"indptr must rise from 0 to {len(self.data):,}, the count of values.", "indptr")
        if (largest := max(self.indices, default=0)) >= columns:
            detail = f"Column {largest} is outside a matrix of {columns:,} columns."
            refuse(detail, "indices", self.indices.index(largest))
        return self


def _rectangular(rows: list[list[float]]) -> list[list[float]]:
    width = len(rows[0])
    for index, row in enumerate(rows):
        if len(row) != width:
            refuse(f"This row has length {len(row):,}, but the first has {width:,}.", index)
    return rows


DenseMatrix = Annotated[
    list[Annotated[Numbers, Field(min_length=1)]],
    Field(fail_fast=True, min_length=1),
    AfterValidator(_rectangular),
]
Matrix = Annotated[DenseMatrix | SparseMatrix, either({dict: SparseMatrix}, DenseMatrix)]


def shape_of(matrix: Matrix) -> tuple[int, int]:
    if isinstance(matrix, SparseMatrix):
        return matrix.shape[0], matrix.shape[1]
    return len(matrix), len(matrix[0])


_NUMBERS, _LABELS = TypeAdapter[list[float]](Numbers), TypeAdapter[list[str]](Names)


def _numbers_or_labels(values: object, _: Callable[..., Any]) -> list[float] | list[str]:
    is_text = isinstance(values, list) and bool(values) and isinstance(values[0], str)
    return (_LABELS if is_text else _NUMBERS).validate_python(values)


class InlineData(Spec):
    """Numbers sent with the job."""

    X: Matrix
    """One row per observation: a list of rows, or a sparse matrix."""
    y: Annotated[Numbers | Names, WrapValidator(_numbers_or_labels)]
    """One target per row: numbers, or for a classifier numbers or text."""
    weights: Numbers | None = None
    """One weight per row, none negative. Weight k equals k copies of the row."""
    offset: Numbers | None = None
    """One number per row, added to its linear predictor."""
    exposure: Numbers | None = None
    """One positive number per row, whose log is added to the offset."""
    features: Names | None = None
    """The names of X's columns; x0, x1, ... by default."""


Operator = Literal["==", "!=", "<", "<=", ">", ">=", "in", "not_in"]
_SPELLINGS = {
    **dict(zip(("eq", "ne", "lt", "le", "gt", "ge"), get_args(Operator), strict=False)),
    "=": "==",
    "not in": "not_in",
}
Cell = Annotated[Number | Text | Flag, either({str: Text, bool: Flag}, Number)]
Cells = Annotated[list[Cell | None], Field(fail_fast=True)]


class Filter(Spec):
    """A test on one column. A row whose cell is missing passes only a test for null."""

    column: Text
    """The column's name."""
    op: Annotated[
        str,
        one_of(*get_args(Operator), *_SPELLINGS),
        AfterValidator(lambda op: _SPELLINGS.get(op, op)),
    ] = Field(strict=True, json_schema_extra={"enum": [*get_args(Operator), *_SPELLINGS]})
    """The comparison. Text is ordered as text, so ISO dates compare as dates."""
    value: Annotated[Cell | Cells | None, either({list: Cells}, Cell | None)]
    """What to compare with: a list for `in` and `not_in`, null for a missing cell."""

    @model_validator(mode="after")
    def _value_suits_operator(self) -> Self:
        if isinstance(self.value, list) != (self.op in ("in", "not_in")):
            refuse("'in' and 'not_in' take a list, and the other operators one value.", "value")
        if self.value is None and self.op not in ("==", "!="):
            refuse("null goes only with '==' or '!='.", "value")
        return self


Missing = Literal["error", "drop", "mean"]


class StoredData(Spec):
    """Columns of an uploaded dataset."""

    model_config = examples(
        {
            "dataset": "9320397568c33a4f2a6ec0fe",
            "target": "claims",
            "exposure": "years",
            "categorical": ["age_band"],
            "where": [{"column": "region", "op": "in", "value": ["north", "east"]}],
            "missing": "mean",
        }
    )

    dataset: Id
    """The id that the upload returned."""
    target: Text | None = None
    """The column to predict. An npz or LIBSVM file needs none."""
    features: Annotated[Names, Field(min_length=1)] | None = None
    """The columns to use, in order; by default all that have no other role."""
    exclude: Names | None = None
    """Columns to leave out, in place of `features`."""
    categorical: Names = Field(default=[])
    """Columns to treat as categories although they hold numbers, dates or ids."""
    weights: Text | None = None
    """The column of row weights."""
    offset: Text | None = None
    """The column to add to the linear predictor."""
    exposure: Text | None = None
    """The column whose log is added to the offset."""
    where: Annotated[list[Filter], Field(max_length=100)] = Field(default=[])
    """Train on the rows that pass every filter."""
    missing: Annotated[Missing, one_of(*get_args(Missing))] = "error"
    """What a missing cell does: refuse the job, drop its row, or take the column's mean (a missing
    category is then a level of its own)."""

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if self.features is not None and self.exclude:
            refuse("Give features or exclude, not both.", "exclude")
        return self


def _inline_or_stored(value: object, _: Callable[..., Any]) -> InlineData | StoredData:
    stored = isinstance(value, StoredData) or (
        isinstance(value, dict) and "X" not in value and ("dataset" in value or "target" in value)
    )
    return (StoredData if stored else InlineData).model_validate(value)


Data = Annotated[InlineData | StoredData, WrapValidator(_inline_or_stored)]


class PredictRequest(Spec):
    """The rows to predict: exactly one of `X`, `rows` and `dataset`."""

    model_config = examples({"X": [[2, 4]]}, {"rows": [{"age": 41, "region": "north"}]})

    X: Matrix | None = None
    """One column per feature of the job, in its order, with categories already one-hot."""
    rows: Annotated[list[dict[Text, Cell | None]], Field(fail_fast=True, min_length=1)] | None = (
        None
    )
    """Records by column name. Extra columns are ignored."""
    dataset: Id | None = None
    """An uploaded dataset, whose columns are matched by name."""
    offset: Annotated[Numbers | Text | None, either({str: Text}, Numbers | None)] = None
    """Needed if training had an offset: one number per row, or a column's name. By default, the
    column that training used."""
    exposure: Annotated[Numbers | Text | None, either({str: Text}, Numbers | None)] = None
    """Needed if training had an exposure, in the same forms as `offset`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.X, self.rows, self.dataset)) != 1:
            refuse("Give exactly one of X, rows and dataset.")
        return self


Format = Literal["csv", "tsv", "txt", "parquet", "xlsx", "npz", "svm", "libsvm"]

Delimiter = Annotated[
    str,
    Field(pattern=r"^([\t ,;:|~^]|tab|\\t)$"),
    AfterValidator(lambda text: text if len(text) == 1 else "\t"),
]


class UploadOptions(Spec):
    """How to read an uploaded file. These arrive as query parameters."""

    format: Annotated[Format, one_of(*get_args(Format))] | None = None
    """Overrides the format that the name's ending gives."""
    header: bool | None = None
    """Whether the table has a row of column names; found from the file by default."""
    columns: Annotated[str, Field(max_length=1_000_000)] | None = None
    """The columns' names, comma-separated; x0, x1, ... by default without a header."""
    target: Text | None = None
    """The target of jobs that name none. The other numeric columns are then stored together, so
    that a job on them all reads the file in place."""
    missing_values: Text | None = None
    """More spellings of a missing cell, comma-separated, such as `?` or `-999`."""
    delimiter: Delimiter | None = None
    """The character between cells, or `tab`; found from the file by default."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark; needed only where the numbers leave it open, as 1,234 does."""
    encoding: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,30}$")] | None = None
    """The text encoding, such as cp1251 or shift_jis; needed unless it is Unicode or cp1252."""
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] | None = None
    """How many lines stand above the table; found from the file by default."""
    sheet: Text | None = None
    """The worksheet of an xlsx file; needed if several hold a table."""
