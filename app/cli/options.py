"""Options that several commands share, and how their text becomes a request."""

import csv
import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

Fields = dict[str, Any]
Text = str | None
Texts = list[str] | None
Number = float | None


def given(**values: Any) -> Fields:
    return {name: value for name, value in values.items() if value is not None}


def names(lists: list[str] | None) -> list[str] | None:
    """Comma-separated names, from an option that may be repeated. Quotes protect a comma."""
    if not lists:
        return None
    return [name for text in lists for name in next(csv.reader([text], skipinitialspace=True))]


def name_or_json(text: str | None, option: str) -> Any:
    return _json(text, option) if text and text.lstrip().startswith("{") else text


def number_or_text(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _json(text: str | bytes, option: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"not valid JSON: {error}", param_hint=option) from None


def _constraint(text: str) -> Any:
    if not isinstance(constraint := name_or_json(text, "--constraint"), str):
        return constraint
    kind, _, on = constraint.partition(":")
    return given(type=kind, on=names([on] if on else None))


def _filter(text: str) -> Fields:
    parts = re.fullmatch(r"\s*(.+?)\s*(==|!=|<=|>=|<|>|=)\s*(.*?)\s*", text)
    if not parts:
        raise typer.BadParameter(f"write {text!r} as in 'age>=18'", param_hint="--where")
    return dict(zip(("column", "op", "value"), parts.groups(), strict=True))


def _spec_file(path: Path) -> Fields:
    job = _json(path.read_bytes(), "--spec")
    data = job.pop("data", {}) if isinstance(job, dict) else None
    shapes = {"penalty": dict, "constraints": list}
    if not isinstance(data, dict) or any(type(job.get(n, k())) is not k for n, k in shapes.items()):
        detail = "the job, its data and its penalty are JSON objects, and its constraints a list"
        raise typer.BadParameter(detail, param_hint="--spec")
    if misplaced := {"X", "y", "dataset", "on_progress"} & {*data, *job}:
        detail = f"the data comes from FILE, so leave out {min(misplaced)!r}"
        raise typer.BadParameter(detail, param_hint="--spec")
    return job | data


def _reading(
    format: Annotated[
        Text, Option(help="csv, tsv, txt, parquet, xlsx, npz or libsvm, if the name does not say.")
    ] = None,
    header: Annotated[bool | None, Option(help="Whether a row names the columns.")] = None,
    columns: Annotated[Text, Option(help="Names for the columns.", metavar="A,B")] = None,
    missing_values: Annotated[
        Text, Option(help="More spellings of a missing cell.", metavar="A,B")
    ] = None,
    delimiter: Annotated[Text, Option(help="The character between cells.")] = None,
    decimal: Annotated[Text, Option(help="The decimal mark.")] = None,
    encoding: Annotated[Text, Option(help="The text encoding, such as cp1251.")] = None,
    skip_rows: Annotated[int | None, Option(help="Lines above the table.")] = None,
    sheet: Annotated[Text, Option(help="The worksheet of an xlsx file.")] = None,
) -> Fields:
    return given(**locals())


def _data(
    target: Annotated[Text, Option(help="The column to predict.", metavar="COLUMN")] = None,
    features: Annotated[Texts, Option(help="The columns to use.", metavar="A,B")] = None,
    exclude: Annotated[Texts, Option(help="Columns to leave out.", metavar="A,B")] = None,
    categorical: Annotated[
        Texts, Option(help="Numeric columns to treat as categories.", metavar="A,B")
    ] = None,
    weights: Annotated[Text, Option(help="Row weights.", metavar="COLUMN")] = None,
    offset: Annotated[Text, Option(help="Added to the predictor.", metavar="COLUMN")] = None,
    exposure: Annotated[
        Text, Option(help="Its log is added to the predictor.", metavar="COLUMN")
    ] = None,
    where: Annotated[
        Texts, Option(help="Keep rows such as 'age>=18'. Repeatable.", metavar="TEST")
    ] = None,
    missing: Annotated[
        Text, Option(help="What a missing cell does.", metavar="error|drop|mean")
    ] = None,
) -> Fields:
    return given(**locals()) | given(
        features=names(features),
        exclude=names(exclude),
        categorical=names(categorical),
        where=[_filter(test) for test in where] if where else None,
    )


def _job(
    loss: Annotated[
        Text,
        Option(
            help="squared, absolute, quantile, huber, max_absolute, logistic, hinge, "
            "squared_hinge, multinomial, poisson or gamma.",
            metavar="NAME",
        ),
    ] = None,
    tau: Annotated[Number, Option(help="The quantile loss's quantile.")] = None,
    delta: Annotated[Number, Option(help="Where the huber loss turns linear.")] = None,
    l1: Annotated[Number, Option(help="The lasso penalty.")] = None,
    l2: Annotated[Number, Option(help="The ridge penalty.")] = None,
    constraint: Annotated[
        Texts,
        Option(help="nonnegative, monotone:COLUMN, or JSON. Repeatable.", metavar="TYPE[:A,B]"),
    ] = None,
    intercept: Annotated[bool | None, Option(help="Fit a constant term (the default).")] = None,
    standardize: Annotated[
        bool | None, Option("--standardize", help="Penalise columns as if of unit variance.")
    ] = None,
    model: Annotated[Text, Option(help="linear by default.", metavar="NAME|JSON")] = None,
    solver: Annotated[Text, Option(help="auto by default.", metavar="NAME|JSON")] = None,
    tolerance: Annotated[
        Text, Option(help="The relative gap; 1e-6 by default.", metavar="NUMBER|statistical")
    ] = None,
    max_iterations: Annotated[int | None, Option(help="Stop after this many.")] = None,
    time_limit: Annotated[Number, Option(help="Stop after this many seconds.")] = None,
    seed: Annotated[int | None, Option(help="The seed of anything random.")] = None,
    start: Annotated[Text, Option(help="Begin at this job's result.", metavar="JOB")] = None,
    spec: Annotated[
        Path | None,
        Option(help="A job as JSON. Options override it.", exists=True, dir_okay=False),
    ] = None,
) -> Fields:
    job = _spec_file(spec) if spec else {}
    job |= given(
        loss=name_or_json(loss, "--loss"),
        intercept=intercept,
        standardize=standardize,
        model=name_or_json(model, "--model"),
        solver=name_or_json(solver, "--solver"),
        tolerance=number_or_text(tolerance),
        max_iterations=max_iterations,
        time_limit=time_limit,
        seed=seed,
        start=given(job=start) or None,
    )
    if "loss" not in job:
        raise typer.BadParameter("name one, such as squared or logistic", param_hint="--loss")
    if parameters := given(tau=tau, delta=delta):
        chosen = job["loss"] if isinstance(job["loss"], dict) else {"type": job["loss"]}
        job["loss"] = chosen | parameters
    if penalties := given(l1=l1, l2=l2):
        job["penalty"] = job.get("penalty", {}) | penalties
    if constraint:
        job["constraints"] = [*job.get("constraints", []), *map(_constraint, constraint)]
    return job


ReadingOptions = Annotated[Fields, _reading]
DataOptions = Annotated[Fields, _data]
JobOptions = Annotated[Fields, _job]
AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
