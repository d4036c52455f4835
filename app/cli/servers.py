"""The commands that run the service."""

from typing import Annotated

from typer import Option

from app.cli.session import DataDir, Exit, fail, settings_from

Seats = Annotated[int | None, Option(help="Jobs to run at once.", min=1)]


def serve(
    host: Annotated[str | None, Option(help="Address.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="Port.  [default: 8000]", min=0, max=65535)] = None,
    data_dir: DataDir = None,
    workers: Seats = None,
) -> None:
    """Run the API and, with no broker set, its workers."""
    settings = settings_from(host=host, port=port, data_dir=data_dir, workers=workers)
    from app.server import serve as run_server

    try:
        run_server(settings)
    except ValueError as reason:
        fail(Exit.BAD_INPUT, reason)


def worker(data_dir: DataDir = None, concurrency: Seats = None) -> None:
    """Run a Celery worker on DUALGAP_BROKER_URL."""
    settings = settings_from(data_dir=data_dir, workers=concurrency)
    from worker.celery_app import run_worker

    try:
        run_worker(settings)
    except ValueError as reason:
        fail(Exit.BAD_INPUT, reason)
