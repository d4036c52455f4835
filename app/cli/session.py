"""Where a command's work is done, and how the command ends."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from dualgap.client import Client
    from dualgap.settings import Settings

DataDir = Annotated[
    Path | None,
    typer.Option(help="Folder for jobs and datasets.  [default: ./dualgap-data]", file_okay=False),
]


# A pointer to a field that has an option of the same name.
_FIELD = re.compile(
    r"^(?:/job)?(?:/data|/penalty|/loss|/path)?/(target|exclude|categorical|weights|offset|exposure"
    r"|where|missing|loss|tau|delta|l1|l2|model|solver|tolerance|max_iterations|time_limit|seed"
    r"|count|values|folds|compare|format|delimiter|decimal|encoding|skip_rows|sheet)(?:/\d+)?:",
    re.MULTILINE,
)


def _as_option(pointer: re.Match[str]) -> str:
    return f"--{pointer[1].replace('_', '-')}:"


class Exit(IntEnum):
    OPTIMAL = 0
    NOT_OPTIMAL = 1
    BAD_INPUT = 2
    FAILED = 3
    INTERRUPTED = 130


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that no terminal obeys them."""
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in text)


def fail(code: Exit, message: object) -> NoReturn:
    for line in str(message).split("\n"):
        typer.echo(f"Error: {printable(line)}", err=True)
    raise typer.Exit(code)


def settings_from(**options: object) -> "Settings":
    """The DUALGAP_ variables, overridden by the options that were given."""
    from pydantic import ValidationError

    from dualgap.settings import Settings

    given: dict = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        # Only names and reasons are shown: a value may hold a key or a password.
        faults = [(str((*fault["loc"], "settings")[0]), fault["msg"]) for fault in error.errors()]
        fail(Exit.BAD_INPUT, "\n".join(f"DUALGAP_{name.upper()}: {why}" for name, why in faults))


@dataclass(frozen=True)
class Place:
    """A server, or else this process and a data folder."""

    server: str | None
    data_dir: Path | None

    @contextmanager
    def client(self, *, will_solve: bool = False) -> Iterator["Client"]:
        """A client whose errors end the command with a message and their exit code."""
        from dualgap.client import ClientError, Refused

        try:
            with self._open(will_solve) as client:
                yield client
        except Refused as error:
            fail(Exit.BAD_INPUT, _FIELD.sub(_as_option, str(error)))
        except ClientError as error:
            fail(Exit.FAILED, error)

    def _open(self, will_solve: bool) -> "Client":
        from dualgap.client import Client

        if self.server:
            return Client(self.server)
        from worker.processes import loading

        settings = settings_from(data_dir=self.data_dir)
        if not (will_solve or settings.database_url or settings.data_dir.exists()):
            hint = "Run this where you solved, or give --data-dir or --server."
            fail(Exit.BAD_INPUT, f"There are no jobs in {settings.data_dir}. {hint}")
        with loading():
            from app.cli.local import LocalBackend

        try:
            return Client(backend=LocalBackend(settings, will_solve))
        except ValueError as reason:  # the database cannot be used
            fail(Exit.FAILED, reason)


def _place(
    server: Annotated[
        str | None,
        typer.Option(
            help="A running service; its key goes in DUALGAP_API_KEY. By default none is needed.",
            envvar="DUALGAP_SERVER",
            metavar="URL",
        ),
    ] = None,
    data_dir: DataDir = None,
) -> Place:
    return Place(server, data_dir)


PlaceOptions = Annotated[Place, _place]
