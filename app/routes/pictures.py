"""Pictures of jobs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from app.problems import documented
from app.routes.common import Call
from app.web import trace_plot

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_SVG = "image/svg+xml"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}


@router.get(
    "/{id}/trace.svg",
    summary="The convergence plot, also while it runs",
    response_class=Response,
    responses={200: {"content": {_SVG: {"schema": {"type": "string"}}}}, **documented(404)},
)
async def get_trace_plot(
    caller: Call,
    id: str,
    x: Annotated[
        Literal["iteration", "passes", "seconds"], Query(description="The horizontal axis.")
    ] = "iteration",
) -> Response:
    """On a log scale: the gap, the objective above the best lower bound, and the theorem's bound
    on that where the method has one."""
    picture = await caller.service.helpers.run(trace_plot.draw, caller.owner, id, x)
    return Response(picture, headers=_HEADERS, media_type=_SVG)
