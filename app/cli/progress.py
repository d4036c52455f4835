"""Live progress, on standard error."""

import shutil
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dualgap.client.replies import Job, Study

_LOG_SECONDS = 1.0


class Progress:
    """One line that a terminal rewrites in place. A log gets a line a second, unless `quiet`."""

    def __init__(self, quiet: bool, has_server: bool) -> None:
        self._queued = "queued" if has_server else "loading or compiling the solvers"
        self._is_terminal = sys.stderr.isatty()
        self._quiet = quiet
        self._began = time.monotonic()
        self._logged = self._began - _LOG_SECONDS

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.say("")

    def __call__(self, work: "Job | Study") -> None:
        now = time.monotonic()
        state = self._queued if work.state == "queued" else work.state
        line = f"{work.kind} {work.id}  {state}  {now - self._began:.1f} s"
        if point := getattr(work, "progress", None):
            gap = "unknown" if point.gap is None else f"{point.gap:.2e}"
            line = f"{work.kind} {work.id}  iteration {point.iteration:,}  gap {gap}"
            line += f"  {point.seconds:.1f} s"
        self.say(line)
        if not (self._is_terminal or self._quiet) and now - self._logged >= _LOG_SECONDS:
            print(line, file=sys.stderr, flush=True)
            self._logged = now

    def say(self, line: str) -> None:
        if self._is_terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]}\x1b[K", end="", file=sys.stderr, flush=True)
