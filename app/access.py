"""Who may ask: API keys, or with none, only this machine's own programs and pages."""

import hashlib
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import problems
from dualgap.settings import Settings, is_loopback
from dualgap.store.owned import ANONYMOUS

_SAFETY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


def owner_of(key: str) -> str:
    """Keys are stored and compared only as digests."""
    return hashlib.sha256(key.encode()).hexdigest()


def needs_key(path: str) -> bool:
    return path.startswith(("/v1/", "/metrics"))


class Gate:
    """Admits a request and names its owner. Whatever the routes raise becomes a problem."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._owners = {owner_of(key.get_secret_value()) for key in settings.api_keys}
        self._hosts = {host.lower() for host in (settings.host, *settings.allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = False

        async def send_safely(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = [*message.get("headers", ()), *_SAFETY_HEADERS]
            await send(message)

        refusal = self._check_key(scope) if self._owners else self._check_site(scope)
        try:
            await (refusal or self._app)(scope, receive, send_safely)
        except Exception as error:
            reply = await problems.answer(Request(scope), error)
            if not started:
                await reply(scope, receive, send_safely)

    def _check_key(self, scope: Scope) -> Response | None:
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        owner = owner_of(key.strip())
        if scheme.lower() == "bearer" and owner in self._owners:
            scope["owner"] = owner
        elif needs_key(scope["path"]):
            detail = "Send an API key as 'Authorization: Bearer KEY'."
            return problems.problem(401, detail, {"WWW-Authenticate": "Bearer"})
        return None

    def _check_site(self, scope: Scope) -> Response | None:
        """A web page can reach loopback too, but cannot forge these two headers."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if not (is_loopback(name) or name in self._hosts):
            detail = "The Host header is foreign. To allow a name, set DUALGAP_ALLOWED_HOSTS."
            return problems.problem(403, detail)
        if origin and origin not in (f"http://{host}", f"https://{host}"):
            return problems.problem(403, "The Origin header is foreign: other sites may not call.")
        scope["owner"] = ANONYMOUS
        return None
