"""Serves the page's files as they are written: there is no build step."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).parent / "static")
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{use} 'none'" for use in ("base-uri", "form-action", "frame-ancestors")),
    "require-trusted-types-for 'script'",  # the browser refuses to parse any string as HTML
)
# Browsers check each file again, so that after an upgrade old and new modules never mix.
_HEADERS = {"Content-Security-Policy": "; ".join(_POLICY), "Cache-Control": "no-cache"}


@router.api_route("/", methods=["GET", "HEAD"])
async def get_page(request: Request) -> Response:
    return await get_file(request, "index.html")


@router.get("/static/{path:path}")
async def get_file(request: Request, path: str) -> Response:
    reply = await _FILES.get_response(path, request.scope)
    reply.headers.update(_HEADERS)
    return reply
