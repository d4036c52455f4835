"""What the store refuses. No message holds a user's data."""


class NotFound(LookupError):
    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self.kind = kind

    def __str__(self) -> str:
        return f"There is no such {self.kind}."


class Conflict(Exception):
    """The request does not fit the state of what it names."""


class QueueFull(Exception):
    pass


class Unavailable(Exception):
    """The database cannot be reached just now."""


class DiskFull(Unavailable):
    pass
