"""The commands that start work: solve and study."""

from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from app.cli.groups import with_groups
from app.cli.options import (
    DataOptions,
    Fields,
    JobOptions,
    ReadingOptions,
    Text,
    Texts,
    given,
    name_or_json,
    names,
    number_or_text,
)
from app.cli.outcome import Output, OutputOptions
from app.cli.progress import Progress
from app.cli.session import Exit, Place, PlaceOptions, fail

File = Annotated[
    Path, Argument(help="A table, an npz or a LIBSVM file.", exists=True, dir_okay=False)
]
Detach = Annotated[bool, Option("--detach", help="Print the id, and leave it to the --server.")]


@with_groups
def solve(
    file: File,
    data: DataOptions,
    job: JobOptions,
    reading: ReadingOptions,
    place: PlaceOptions,
    output: OutputOptions,
    detach: Detach = False,
) -> None:
    """Fit a model to a file, and certify it.

    Exits with 0 if optimal, 1 if not, 2 on bad input, 3 on a failure and 130 on Ctrl-C, which
    cancels the job.
    """
    _run("job", file, job | data | reading, place, output, detach)


@with_groups
def study(
    file: File,
    data: DataOptions,
    job: JobOptions,
    reading: ReadingOptions,
    place: PlaceOptions,
    output: OutputOptions,
    path: Annotated[Text, Option(help="The penalty to vary.", metavar="l1|l2|group")] = None,
    count: Annotated[int | None, Option(help="How many values; 50 by default.")] = None,
    values: Annotated[Texts, Option(help="The values themselves.", metavar="X,Y")] = None,
    folds: Annotated[int | None, Option(help="Cross-validate with this many folds.")] = None,
    fold_column: Annotated[Text, Option(help="Or with these folds.", metavar="COLUMN")] = None,
    compare: Annotated[
        Texts, Option(help="Solvers to compare, in place of a path.", metavar="A,B|JSON")
    ] = None,
    detach: Detach = False,
) -> None:
    """Trace a penalty's path, cross-validate it, or compare solvers."""
    if folds is not None and fold_column is not None:
        raise typer.BadParameter("give it or --folds, not both", param_hint="--fold-column")
    numbers = [number_or_text(value) for value in names(values) or ()]
    solvers: list[Any] = []
    for text in compare or ():
        solver = name_or_json(text, "--compare")
        solvers += (names([text]) or []) if isinstance(solver, str) else [solver]
    plan = given(
        path=given(penalty=path, count=count, values=numbers or None) or None,
        folds=given(column=fold_column) or folds,
        compare=solvers or None,
    )
    _run("study", file, job | data | reading | plan, place, output, detach)


def _run(
    kind: str, file: Path, fields: Fields, place: Place, output: Output, detach: bool
) -> NoReturn:
    from dualgap.client import Interrupted
    from dualgap.client.replies import Job, Study

    if detach and not place.server:
        fail(Exit.BAD_INPUT, "--detach needs a --server to go on with the work.")
    if output.csv and output.csv.exists() and output.csv.samefile(file):
        fail(Exit.BAD_INPUT, "--csv would overwrite the file being solved.")
    model: Any = Job if kind == "job" else Study
    progress = Progress(output.as_json, bool(place.server))
    try:
        with place.client(will_solve=True) as client, progress:
            progress.say("reading the file")
            if detach:
                work = (client.submit if kind == "job" else client.submit_study)(file, **fields)
            else:
                work = client.run(model, file, None, fields, progress)
    except Interrupted as interruption:
        output.show(interruption.work)
        raise typer.Exit(Exit.INTERRUPTED) from None
    if detach:
        typer.echo(work.model_dump_json() if output.as_json else work.id)
        raise typer.Exit
    raise typer.Exit(output.show(work))
