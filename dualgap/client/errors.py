"""What the client raises."""

from collections.abc import Sequence

from dualgap.client.replies import Job, Study
from dualgap.results import FieldError, ProblemDetails


class ClientError(Exception):
    """The base of the client's errors."""


class Refused(ClientError, ValueError):
    """The request is at fault. `status` is its HTTP status, and `errors` point at the fields."""

    def __init__(self, detail: str, status: int = 422, errors: Sequence[FieldError] = ()) -> None:
        super().__init__(detail, status, errors)
        self.detail = detail
        self.status = status
        self.errors = list(errors)

    def __str__(self) -> str:
        lines = [f"{e.pointer}: {e.detail}" if e.pointer else e.detail for e in self.errors]
        return "\n".join(lines) or self.detail

    @classmethod
    def field(cls, pointer: str, detail: str) -> "Refused":
        return cls(detail, errors=[FieldError(pointer=pointer, detail=detail)])


class Unreachable(ClientError):
    """The service gave no usable answer, even after retries. Work that it accepted goes on."""


class JobFailed(ClientError):
    """A job or study, `work`, ended with no result."""

    def __init__(self, work: Job | Study) -> None:
        super().__init__(work)
        self.work = work

    def __str__(self) -> str:
        reason = self.work.error.message if self.work.error else "It had not begun to solve."
        return f"{self.work.id} ended {self.work.state}. {reason}"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C cancelled `work`, whose result holds the best point so far."""

    def __init__(self, work: Job | Study) -> None:
        super().__init__(f"Cancelled {work.id}.")
        self.work = work


def error_for(problem: ProblemDetails) -> ClientError:
    if 400 <= problem.status < 500 and problem.status != 429:
        return Refused(problem.detail, problem.status, problem.errors or ())
    return Unreachable(problem.detail)
