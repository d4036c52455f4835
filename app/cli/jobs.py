"""The commands that solve nothing: describe, list, show, cancel, delete and predict."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from app.cli.groups import with_groups
from app.cli.options import AsJson, ReadingOptions, Text
from app.cli.outcome import OutputOptions, in_a_folder
from app.cli.progress import Progress
from app.cli.session import Exit, PlaceOptions, fail, printable
from app.cli.solving import File

Id = Annotated[str, Argument(help="The id of a job or study.")]
State = Literal["queued", "running", "finished", "failed", "cancelled"]


@with_groups
def describe(
    file: File, reading: ReadingOptions, place: PlaceOptions, as_json: AsJson = False
) -> None:
    """Show how a file is read: each column's type, gaps and levels."""
    from app.cli.report import show_columns

    with TemporaryDirectory() as folder, replace(place, data_dir=Path(folder)).client() as client:
        dataset = client.upload(file, **reading)
        client.delete(dataset)
    if as_json:
        typer.echo(dataset.model_dump_json(exclude={"id", "created_at", "defaults"}))
    else:
        show_columns(dataset)


@with_groups
def list_work(
    place: PlaceOptions,
    studies: Annotated[bool, Option("--studies", help="List studies, not jobs.")] = False,
    datasets: Annotated[bool, Option("--datasets", help="List uploaded files.")] = False,
    state: Annotated[State | None, Option(help="Only those in this state.")] = None,
    limit: Annotated[int, Option(help="How many to list.", min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """List jobs, studies or datasets, newest first."""
    from app.cli.report import show_datasets, show_list

    with place.client() as client:
        work = client.studies if studies else client.jobs
        items: list[Any] = list(islice(client.datasets() if datasets else work(state), limit))
    if as_json:
        typer.echo(f"[{','.join(item.model_dump_json() for item in items)}]")
    else:
        (show_datasets if datasets else show_list)(items)


@with_groups
def show(
    id: Id,
    place: PlaceOptions,
    output: OutputOptions,
    wait: Annotated[bool, Option("--wait", help="Follow it until it is done.")] = False,
) -> None:
    """Show a job or study. The exit codes are those of solve."""
    with place.client() as client, Progress(output.as_json, bool(place.server)) as progress:
        work = client.wait(id, on_progress=progress) if wait else client.get(id)
    raise typer.Exit(output.show(work))


@with_groups
def cancel(id: Id, place: PlaceOptions, output: OutputOptions) -> None:
    """Stop a job or study, keeping the best that it has found."""
    with place.client() as client:
        output.show(client.cancel(id))


@with_groups
def delete(id: Id, place: PlaceOptions) -> None:
    """Remove a job, a study or a dataset."""
    with place.client() as client:
        client.delete(id)


@with_groups
def predict(
    id: Annotated[str, Argument(help="The id of a job, or of a study with folds.")],
    file: File,
    reading: ReadingOptions,
    place: PlaceOptions,
    offset: Annotated[Text, Option(help="If not named as in training.", metavar="COLUMN")] = None,
    exposure: Annotated[Text, Option(help="Likewise.", metavar="COLUMN")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write the CSV here.", dir_okay=False, callback=in_a_folder),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict a file's rows, as CSV."""
    from app.cli.spreadsheets import write_predictions

    if output and output.exists() and output.samefile(file):
        fail(Exit.BAD_INPUT, "--output would overwrite the file being predicted.")
    with place.client() as client:
        work = client.get(id)
        predicted = client.predict(work, file, offset=offset, exposure=exposure, **reading)
    for warning in predicted.warnings or ():
        typer.echo(f"Warning: {printable(warning)}", err=True)
    if as_json:
        typer.echo(predicted.model_dump_json(exclude_none=True))
    if output or not as_json:
        write_predictions(predicted, output)
