"""The commands that run the service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from dualgap.settings import Settings

DataDir = Annotated[
    Path | None,
    typer.Option(help="Folder for jobs and datasets.  [default: ./dualgap-data]", file_okay=False),
]


def settings_from(**options: object) -> "Settings":
    """The DUALGAP_ variables, overridden by the options that were given."""
    from pydantic import ValidationError

    from dualgap.settings import Settings

    given: dict = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        # Only names and reasons are shown: a value may hold a key or a password.
        for fault in error.errors():
            name = f"DUALGAP_{fault['loc'][0]}".upper() if fault["loc"] else "settings"
            typer.echo(f"Error: {name}: {fault['msg']}", err=True)
        raise typer.Exit(2) from None


def serve(
    host: Annotated[str | None, typer.Option(help="Address.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="Port.  [default: 8000]")] = None,
    data_dir: DataDir = None,
    workers: Annotated[int | None, typer.Option(help="Jobs to run at once.")] = None,
) -> None:
    """Run the API and, unless DUALGAP_BROKER_URL is set, its workers."""
    settings = settings_from(host=host, port=port, data_dir=data_dir, workers=workers)
    from app.server import serve as run_server

    run_server(settings)


def worker(
    data_dir: DataDir = None,
    concurrency: Annotated[int | None, typer.Option(help="Jobs to run at once.")] = None,
) -> None:
    """Run a Celery worker on DUALGAP_BROKER_URL."""
    settings = settings_from(data_dir=data_dir, workers=concurrency)
    from worker.celery_app import run_worker

    run_worker(settings)
