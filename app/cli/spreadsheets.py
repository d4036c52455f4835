"""Coefficients and predictions as CSV, in which users' text stays text."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from app.cli.session import Exit, fail, printable
from dualgap.client.replies import Predictions, Result, StudyResult, with_intercept

_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?")


def as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_predictions(predicted: Predictions, path: Path | None) -> None:
    header, columns = ["prediction"], [predicted.predictions.tolist()]
    if predicted.predictions.dtype.kind == "U":
        is_shown = path is None and sys.stdout.isatty()
        safe = cache(lambda label: as_text(printable(label) if is_shown else label))
        columns = [list(map(safe, columns[0]))]
    if predicted.probabilities is not None:
        header += [f"p({printable(str(label))})" for label in predicted.classes or ()]
        columns += predicted.probabilities.T.tolist()
    _write(path, header, zip(*columns, strict=True))


def write_coefficients(result: Result | StudyResult, path: Path) -> None:
    """A row per feature. There is a column per class, and on a path per value."""
    fits = [result] if isinstance(result, Result) else result.points
    header, blocks = ["feature"], []
    for fit in fits:
        if fit.coefficients is None or len(fit.coefficients) != len(result.features):
            continue
        name = "coefficient" if isinstance(fit, Result) else str(fit.value)
        is_matrix = fit.coefficients.ndim == 2
        header += [f"{name} {label}" for label in result.classes or ()] if is_matrix else [name]
        blocks.append(with_intercept(fit))
    names = ["(intercept)", *result.features]
    rows = zip(names, np.hstack(blocks).tolist(), strict=True) if blocks else ()
    _write(path, header, ([as_text(name), *values] for name, values in rows))


def _write(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    try:
        opened = path.open("w", newline="", encoding="utf-8") if path else nullcontext(sys.stdout)
        with opened as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(rows)
    except OSError as error:
        if path is None:
            raise
        fail(Exit.BAD_INPUT, f"Cannot write {path}: {error.strerror}.")
