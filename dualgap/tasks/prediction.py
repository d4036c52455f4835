"""Predictions from what is kept of a job, with no need of its training data."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.datasets.table import Column, Names, Table, coded_column, plain, tidy
from dualgap.errors import InvalidInput, enforce, listing, nearest, quoted
from dualgap.results import Predictions
from dualgap.settings import Limits
from dualgap.spec import PredictRequest
from dualgap.tasks import inline
from dualgap.tasks.design import design_matrix
from dualgap.tasks.encoding import Encoding
from dualgap.tasks.fitted import Fitted
from dualgap.tasks.levels import as_number, level_codes
from dualgap.tasks.roles import Role, check_offsets, total_offset
from solvers.models import decision_values
from solvers.problem import Array


def predict(
    packed: bytes, request: PredictRequest, dataset: Table | None, limits: Limits
) -> Predictions:
    fitted = Fitted.from_bytes(packed)
    encoding, table = fitted.encoding, None
    if request.X is not None:
        pointer = "/X"
        X = _given_matrix(inline.to_array(request.X, limits, pointer), encoding, pointer)
    else:
        pointer = "/dataset" if request.rows is None else "/rows"
        table = _table(request, dataset, encoding, limits)
        X = _encoded(table, encoding, pointer)
    rows = X.shape[0]
    enforce(limits, "max_model_entries", rows * fitted.intercept.size, "probabilities", pointer)
    offset = _offset(request, table, encoding, rows)
    with np.errstate(over="ignore", invalid="ignore"):
        z = decision_values(
            fitted.model, fitted.model_state, fitted.coefficients, fitted.intercept, X
        )
        z = z if offset is None else z + offset
        z = np.exp(z) if fitted.loss in ("poisson", "gamma") else z
    if not np.isfinite(z).all():
        row = np.argwhere(~np.isfinite(z))[0, 0] + (pointer == "/dataset")
        raise InvalidInput(pointer, f"The prediction for row {row} is too large for a float.")
    predictions = _predictions(fitted, z)
    predictions.warnings = (table.warnings if table else None) or None
    return predictions


def _predictions(fitted: Fitted, z: Array) -> Predictions:
    classes = fitted.encoding.classes
    if classes is None:
        return Predictions.model_construct(predictions=z.tolist())
    scores = z if z.ndim == 2 else np.column_stack([np.zeros_like(z), z])
    probabilities = None
    if fitted.loss in ("logistic", "multinomial"):
        with np.errstate(over="ignore"):
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities = (odds / odds.sum(axis=1, keepdims=True)).tolist()
    labels = np.array(classes, object)[scores.argmax(axis=1)].tolist()
    return Predictions.model_construct(
        predictions=labels, probabilities=probabilities, classes=classes
    )


def _given_matrix(X: Any, encoding: Encoding, pointer: str) -> Any:
    if X.shape[1] != encoding.width:
        raise InvalidInput(
            pointer,
            f"X has {X.shape[1]:,} columns, but the job has {encoding.width:,} features: "
            f"{listing(encoding.features)}.",
        )
    return X[:, encoding.without_held(np.arange(encoding.width))] if encoding.held else X


def _table(
    request: PredictRequest, dataset: Table | None, encoding: Encoding, limits: Limits
) -> Table:
    if request.rows is not None:
        enforce(limits, "max_rows", len(request.rows), "rows", "/rows")
        return _records(request, request.rows, encoding)
    if dataset is None:
        raise InvalidInput("/dataset", "There is no dataset with this id.")
    if dataset.first_index is not None:
        return _widened(dataset, encoding)
    if dataset.is_array and dataset.matrix_names.given is None:
        return _by_position(dataset, encoding)
    return dataset if dataset.has_header else _with_training_names(dataset, encoding)


def _records(request: PredictRequest, records: list[dict[str, Any]], encoding: Encoding) -> Table:
    keys = Names(list(dict.fromkeys(key for record in records for key in record)))
    _require_columns(encoding.columns, keys.find, keys, "/rows")
    offsets = [name for name in (request.offset, request.exposure) if isinstance(name, str)]
    columns = {}
    for position, name in enumerate([*encoding.columns, *encoding.offsets.values(), *offsets]):
        if (found := keys.find(name)) is None or name in columns:
            continue
        key = keys[found]
        cells = [record.get(key) for record in records]
        cells = [tidy(cell) or None if isinstance(cell, str) else cell for cell in cells]
        if position in encoding.levels:
            texts = [str(plain(cell)) if isinstance(cell, float) else cell for cell in cells]
            columns[name] = coded_column(name, [None if t is None else str(t) for t in texts])
            continue
        numbers = [np.nan if cell is None else as_number(cell) for cell in cells]
        if None in numbers:
            row = numbers.index(None)
            detail = f"{quoted(name)} must be a number, not {quoted(cells[row])}."
            raise InvalidInput(f"/rows/{row}", detail)
        columns[name] = Column(name, np.array(numbers, np.float64))
    return Table(np.empty((len(records), 0)), Names([]), columns)


def _widened(table: Table, encoding: Encoding) -> Table:
    """A LIBSVM file shows neither its last columns nor, for certain, its first index."""
    X, columns = table.matrix, encoding.columns
    shift = 0
    if encoding.first_index is not None and table.first_index is not None:
        shift = table.first_index - encoding.first_index
    if shift < 0:
        detail = "This file's indices start at 0, but those of the training file started at 1."
        raise InvalidInput("/dataset", detail)
    numbered = Names(2**53)
    slots = [len(columns) - 1] if columns.given is None else [numbered.find(n) for n in columns]
    # If the job's columns have real names, the file's follow their order.
    names = columns if None in slots else Names(max(slot or 0 for slot in slots) + 1)
    width = max(len(names), X.shape[1] + shift)
    X = sparse.csr_array((X.data, X.indices + shift, X.indptr), (table.rows, width))
    incomplete = [slot + shift for slot in table.incomplete if slot + shift < len(names)]
    return replace(table, matrix=X[:, : len(names)], matrix_names=names, incomplete=incomplete)


def _by_position(table: Table, encoding: Encoding) -> Table:
    """An array with no names has the job's columns in order, or the training array's."""
    width, columns = table.matrix.shape[1], encoding.columns
    is_subset = columns.given is not None and all(map(table.find, columns))
    if width == len(columns) and not is_subset:
        return replace(table, matrix_names=columns)
    if not is_subset:
        detail = f"X has {width:,} columns, but the job has {len(columns):,}: {listing(columns)}."
        raise InvalidInput("/dataset", detail)
    return table


def _with_training_names(table: Table, encoding: Encoding) -> Table:
    """A file with no header has the training file's columns, with or without the target."""
    without_target = [name for name in encoding.file_columns if name != encoding.target]
    for names in (encoding.file_columns, without_target):
        if len(names) == len(table.columns):
            renamed = dict(zip(table.columns, names, strict=True))
            return replace(
                table,
                matrix_names=Names([renamed[name] for name in table.matrix_names]),
                columns={
                    renamed[name]: replace(column, name=renamed[name])
                    for name, column in table.columns.items()
                },
            )
    return table


def _require_columns(
    needed: Names, find: Callable[[str], object], present: Iterable[str], pointer: str
) -> None:
    absent = list(islice((name for name in needed if find(name) is None), 1_000))
    if absent:
        detail = f"The job needs {listing(absent)}: no such column is in this data."
        if near := nearest(absent[0], (name for name in present if needed.find(name) is None)):
            detail += f" If {quoted(near)} is {quoted(absent[0])}, rename it."
        raise InvalidInput(pointer, detail)


def _encoded(table: Table, encoding: Encoding, pointer: str) -> Any:
    names = encoding.columns
    if names != table.matrix_names:
        _require_columns(names, table.find, table.columns, pointer)
        names = Names([str(table.find(name)) for name in names])
    suspects = {*table.columns, *(table.matrix_names[slot] for slot in table.incomplete)}
    positions = {names.find(name) for name in suspects} | encoding.levels.keys()
    for position in sorted(position for position in positions if position is not None):
        role = Role(table.column(names[position]), pointer, is_inline=pointer == "/rows")
        if position in encoding.levels:
            levels = encoding.levels[position]
            if (unseen := level_codes(role.column, levels) < 0).any():
                known = listing([level for level in levels if level is not None])
                role.refuse(unseen, f"Training saw no such level, only {known}.")
            continue
        role.numbers("In training it held numbers.")
        if role.column.missing and encoding.means is None:
            role.refuse(role.column.gaps(), "Only a job with missing: 'mean' fills gaps.")
    return design_matrix(table, names, encoding)


def _offset(
    request: PredictRequest, table: Table | None, encoding: Encoding, rows: int
) -> Array | None:
    roles: dict[str, Role] = {}
    for name in ("offset", "exposure"):
        given, pointer = getattr(request, name), f"/{name}"
        if name not in encoding.offsets:
            if given is not None:
                raise InvalidInput(pointer, f"The job was trained with no {name}.")
        elif isinstance(given, list):
            roles[name] = Role(
                inline.to_column(name, given, rows, pointer), pointer, is_inline=True
            )
        elif table and (column := table.find(given or encoding.offsets[name])) is not None:
            role = roles[name] = Role(table.column(column), pointer)
            if role.column.missing:
                role.refuse(role.column.gaps(), f"Every row needs its {name}.")
        else:
            wanted = f", or the column {quoted(given or encoding.offsets[name])}" if table else ""
            detail = f"The job was trained with an {name}. Give one number per row{wanted}."
            raise InvalidInput(pointer, detail)
    check_offsets(roles.get("offset"), roles.get("exposure"))
    return total_offset(roles.get("offset"), roles.get("exposure"))
