"""The `dualgap` command. Commands import what they need when they run, so that help is quick."""

import sys

import typer

from app.cli import jobs, servers, solving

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


def main() -> None:
    # Arrow imports pandas wherever it is installed, which takes over half a second for nothing.
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]
    commands(prog_name="dualgap")
