"""What the client asks of a service, which may be across HTTP or in this process."""

from pathlib import Path
from typing import Any, Protocol

from dualgap.client.replies import Kind

Json = dict[str, Any]


class Backend(Protocol):
    """Replies are the API's JSON. `wait` holds one for that many seconds, or until it is done."""

    def create(self, kind: Kind, body: bytes, key: str, wait: float) -> Json: ...

    def get(self, kind: Kind, id: str, wait: float = 0) -> Json: ...

    def page(self, kind: Kind, state: str | None, cursor: str | None) -> Json: ...

    def cancel(self, kind: Kind, id: str) -> None: ...

    def delete(self, kind: Kind, id: str) -> None: ...

    def upload(self, path: Path, name: str, options: Json) -> Json: ...

    def trace(self, id: str, after: int | None) -> Json: ...

    def predict(self, id: str, body: bytes) -> Json: ...

    def close(self) -> None: ...
