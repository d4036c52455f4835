"""The `dualgap` command. Commands import what they need when they run, so that help is quick."""

import sys
import traceback

import typer

from app.cli import jobs, servers, solving
from app.cli.session import Exit

commands = typer.Typer(
    help="Convex optimization for machine learning, with a proved gap to the optimum.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
commands.command()(solving.solve)
commands.command()(solving.study)
commands.command()(jobs.predict)
commands.command()(jobs.describe)
commands.command("list")(jobs.list_work)
commands.command()(jobs.show)
commands.command()(jobs.cancel)
commands.command()(jobs.delete)
commands.command()(servers.serve)
commands.command()(servers.worker)


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which takes half a second for nothing."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command does not load pandas.", name=name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas())  # type: ignore[arg-type]
    try:
        commands(prog_name="dualgap")
    except Exception:  # Python's own code for this, 1, would read as "not optimal"
        traceback.print_exc()
        sys.exit(Exit.FAILED)
