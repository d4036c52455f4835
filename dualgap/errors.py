"""Refusals of a user's input, each pointing at the field that caused it."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError

_LISTED = 12
_SEARCHED = 5_000  # difflib is slow, and a dataset can have millions of names


class InvalidInput(ValueError):
    """`pointer` is a JSON pointer into the request; it is empty for an uploaded file."""

    def __init__(self, pointer: str, detail: str) -> None:
        super().__init__(pointer, detail)
        self.pointer = pointer
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.pointer}: {self.detail}" if self.pointer else self.detail

    def under(self, prefix: str) -> "InvalidInput":
        """The same refusal, for a request that nests this one at `prefix`."""
        return type(self)(prefix + self.pointer, self.detail)


class TooLarge(InvalidInput):
    """The input is past a limit; the detail names the setting."""


def enforce(limits: BaseModel, setting: str, size: int, what: str, pointer: str = "") -> None:
    """Refuse `size` of `what` (a plural noun) if it is past the limit named `setting`."""
    limit = getattr(limits, setting)
    if size > limit:
        shown = f"{size:,}" if size < 10**18 else "over 10^18"
        detail = f"Too many {what}: {shown}, where the limit is {limit:,}"
        raise TooLarge(pointer, f"{detail} (DUALGAP_{setting.upper()}).")


def json_pointer(*path: str | int) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def field_errors(error: ValidationError) -> list[dict[str, str]]:
    """The `errors` of a 422. They never echo the input, which may be huge or not finite."""
    details = error.errors(include_url=False, include_input=False, include_context=False)
    return [field_error(detail) for detail in details[:20]]


def field_error(detail: Mapping[str, Any]) -> dict[str, str]:
    """One of pydantic's error details as a pointer and a sentence."""
    return {"pointer": json_pointer(*detail["loc"]), "detail": detail["msg"]}


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    if isinstance(value, float):
        return f"{value:.15g}"
    text = str(value)
    text = text if len(text) <= 60 else text[:57] + "..."
    return repr(text) if isinstance(value, str) else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(values: Sequence[object]) -> str:
    shown = ", ".join(quoted(value) for value in values[:_LISTED])
    return shown if len(values) <= _LISTED else f"{shown} and {len(values) - _LISTED:,} more"


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` misspells or abbreviates."""
    by_lower = {option.lower(): option for option in islice(known, _SEARCHED)}
    typed = name[:100].lower()
    close = get_close_matches(typed, by_lower, n=1)
    close = close or [each for each in by_lower if len(typed) > 2 and each.startswith(typed)]
    return by_lower[close[0]] if close else None


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest one."""
    names = list(known)
    if near := nearest(name, names):
        return f"Unknown {kind} {quoted(name)}. Did you mean {quoted(near)}?"
    return f"Unknown {kind} {quoted(name)}. Choose from {listing(names)}."
