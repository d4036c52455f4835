"""Jobs and studies as text for people to read. No user's text is ever parsed as markup."""

from collections.abc import Iterable, Sequence

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.cli.session import printable
from dualgap.client.replies import Job, Result, Study, StudyPoint, StudyResult, with_intercept
from dualgap.results import Column, Dataset, JobSummary

_MOST_ROWS = 200  # beyond this, only the largest coefficients are shown
_LARGEST = 50
_FIRST_LEVELS = 4
_NUMBER_WIDTH = 14

_console = Console(highlight=False)


def show(work: Job | Study) -> None:
    if isinstance(work.result, Result):
        _coefficients(work.result)
    elif work.result and work.result.points:
        (_comparison if work.result.points[0].solver else _path)(work.result)
    facts: list[tuple[str, str]] = [(work.kind, f"{work.id} ({work.state})")]
    if isinstance(work.result, Result):
        facts = _certificate(work.result) + facts
    elif work.result:
        facts = _choices(work.result) + facts
    elif point := getattr(work, "progress", None):
        facts.append(("progress", f"iteration {point.iteration:,}, gap {_number(point.gap, 3)}"))
    if work.error:
        facts.append(("error", work.error.message))
    facts += [("warning", warning) for warning in (work.result.warnings if work.result else ())]
    _facts(facts)


def _facts(facts: Iterable[tuple[str, str]]) -> None:
    for name, value in facts:
        line = Text.assemble((f"{name:<13}", "bold"), printable(value))
        _console.print(line, soft_wrap=True)


def show_list(items: Sequence[JobSummary | Study]) -> None:
    rows = []
    for item in items:
        result = item.result if isinstance(item, JobSummary) else None
        outcome = result.status if result else item.state
        objective, gap = (result.objective, result.gap) if result else (None, None)
        rows.append([item.id, _created(item), outcome, _number(objective), _number(gap, 2)])
    _table(["id", "created", "status", "objective", "gap"], rows, text_columns=3)


def show_datasets(datasets: Sequence[Dataset]) -> None:
    rows = ([d.id, _created(d), d.name, f"{d.rows:,}", f"{d.column_count:,}"] for d in datasets)
    _table(["id", "created", "name", "rows", "columns"], rows, text_columns=3)


def show_columns(dataset: Dataset) -> None:
    columns = dataset.columns[:_MOST_ROWS]
    rows = (
        [column.name, column.type, _values(column), f"{column.missing:,}"] for column in columns
    )
    _table(["column", "type", "values", "missing"], rows, text_columns=3)
    facts = [("rows", f"{dataset.rows:,}"), ("columns", f"{dataset.column_count:,}")]
    facts += [("note", column.note) for column in dataset.columns if column.note]
    _facts(facts + [("warning", warning) for warning in dataset.warnings])


def _values(column: Column) -> str:
    if column.type == "number":
        return f"{_number(column.minimum)} to {_number(column.maximum)}"
    count, first = column.level_count or 0, (column.levels or [])[:_FIRST_LEVELS]
    if not first:
        return f"{count:,} different"
    return ", ".join(first) + (f" and {count - len(first):,} more" if count > len(first) else "")


def _created(item: JobSummary | Study | Dataset) -> str:
    return f"{item.created_at.astimezone():%Y-%m-%d %H:%M}"


def _number(value: float | None, digits: int = 6) -> str:
    return "-" if value is None else f"{value + 0.0:.{digits}g}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        is_text = index < text_columns
        justify = "left" if is_text else "right"
        table.add_column(Text(printable(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # A pipe has no width, and folding would cut the ids and names that scripts look for.
    console = _console if _console.is_terminal else Console(highlight=False, width=10_000)
    console.print(table)
    console.print()


def _coefficients(result: Result) -> None:
    if result.coefficients is None or len(result.coefficients) != len(result.features):
        return
    values = with_intercept(result)
    sizes, shown = np.abs(values[1:]).max(axis=1), np.arange(len(result.features))
    if len(sizes) > _MOST_ROWS:
        shown = np.argsort(-sizes, kind="stable")[: min(_LARGEST, np.count_nonzero(sizes))]
    names = ["(intercept)", *(result.features[index] for index in shown)]
    values = values[[0, *(shown + 1)]]
    header = [str(label) for label in result.classes or ()]
    header = header if result.coefficients.ndim == 2 else ["coefficient"]
    fitting = max(1, (_console.width - min(max(map(len, names)), 40)) // _NUMBER_WIDTH)
    for first in range(0, len(header), fitting):
        block = slice(first, first + fitting)
        rows = ([name, *map(_number, row[block])] for name, row in zip(names, values, strict=True))
        _table(["feature", *header[block]], rows)
    if len(shown) < len(sizes):
        _console.print(
            f"These are the largest {len(shown)} of {len(sizes):,} coefficients; "
            f"{np.count_nonzero(sizes):,} are not 0. --csv and --json give them all.\n"
        )


def _certificate(result: Result) -> list[tuple[str, str]]:
    facts = [("status", f"{result.status}. {result.message}")]
    numbers = {
        "objective": (result.objective, 12),
        "lower bound": (result.lower_bound, 12),
        "gap": (result.gap, 3),
        "violation": (result.violation or None, 3),
        "gradient": (result.gradient_norm, 3),
    }
    facts += [(name, _number(*shown)) for name, shown in numbers.items() if shown[0] is not None]
    if result.classes and isinstance(result.intercept, float):
        facts.append(("classes", f"{result.classes[1]} is positive, {result.classes[0]} negative"))
    rows = f" on {result.rows:,} rows" if result.rows else ""
    effort = f"{result.iterations:,} iterations{rows} in {result.seconds:.3g} s"
    return [*facts, ("solver", f"{result.solver}, {effort}")]


def _path(result: StudyResult) -> None:
    has_folds = any(point.validation_loss is not None for point in result.points)
    marks = {"best": result.best, "1 se": result.one_se}
    rows = []
    for point in result.points:
        row = [_number(point.value, 4), str(point.status), _nonzero(point), _number(point.gap, 2)]
        row.append(_number(point.training_loss))
        if has_folds:
            row += [_number(point.validation_loss), _number(point.validation_loss_se, 2)]
            row.append(", ".join(m for m, at in marks.items() if at and at.value == point.value))
        rows.append(row)
    header = ["value", "status", "not 0", "gap", "training"]
    _table(header + ["validation", "se", ""] * has_folds, rows, text_columns=2)


def _nonzero(point: StudyPoint) -> str:
    return "-" if point.coefficients is None else f"{np.count_nonzero(point.coefficients):,}"


def _comparison(result: StudyResult) -> None:
    rows = [
        [
            *map(str, (point.solver, point.status or "-", point.job)),
            *(_number(point.iterations, 12), _number(point.seconds, 3), _number(point.gap, 2)),
        ]
        for point in result.points
    ]
    _table(["solver", "status", "job", "iterations", "seconds", "gap"], rows, text_columns=3)


def _choices(result: StudyResult) -> list[tuple[str, str]]:
    chosen = {"best": result.best, "one se": result.one_se}
    facts = [
        (name, f"{_number(point.value)}, with validation loss {_number(point.validation_loss)}")
        for name, point in chosen.items()
        if point
    ]
    return [*facts, ("refit", result.job)] if result.job else facts
