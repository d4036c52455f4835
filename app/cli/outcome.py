"""How a job or study is printed, and which exit code it earns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import AsJson
from app.cli.session import Exit, fail

if TYPE_CHECKING:
    from dualgap.client.replies import Job, Study


def in_a_folder(path: Path | None) -> Path | None:
    """Checked before the work is done, not after."""
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path.parent}")
    return path


@dataclass(frozen=True)
class Output:
    as_json: bool
    csv: Path | None

    def show(self, work: "Job | Study") -> Exit:
        if self.as_json:
            typer.echo((work.result or work).model_dump_json())
        else:
            from app.cli.report import show

            show(work)
        if self.csv and work.result:
            from app.cli.spreadsheets import write_coefficients

            write_coefficients(work.result, self.csv)
        if work.error:
            fail(Exit.FAILED, work.error.message)
        # A network has no certificate, so `stationary` is as far as it can get.
        fits = getattr(work.result, "points", [work.result]) if work.state == "finished" else []
        is_solved = fits and all(fit.status in ("optimal", "stationary") for fit in fits)
        return Exit.OPTIMAL if is_solved else Exit.NOT_OPTIMAL


def _output(
    as_json: AsJson = False,
    csv: Annotated[
        Path | None,
        typer.Option(
            help="Also write the coefficients here.", dir_okay=False, callback=in_a_folder
        ),
    ] = None,
) -> Output:
    return Output(as_json, csv)


OutputOptions = Annotated[Output, _output]
