"""Jobs: their lifecycle, their traces and their predictions."""

import csv
import io
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response

from app import operations
from app.problems import documented
from app.replies import trace_points
from app.routes import lifecycle
from app.routes.common import Call, json_body, json_reply
from dualgap.results import Job, JobList, Predictions, Trace, TracePoint
from dualgap.spec import JobSpec, PredictRequest

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
lifecycle.add_routes(router, "job", operations.check_job, JobSpec, Job, JobList)


@router.get(
    "/{id}/trace",
    summary="The solver's progress, also while it runs",
    response_model=Trace,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}, **documented(404)},
)
async def get_trace(
    caller: Call,
    id: str,
    after: Annotated[int | None, Query(description="Only iterations after this one.")] = None,
) -> Response:
    """JSON, or CSV with `Accept: text/csv`."""
    points = trace_points(await lifecycle.read(caller, id, "trace"), after)
    if "text/csv" not in caller.request.headers.get("accept", ""):
        return json_reply(orjson.dumps({"points": points}))
    table = io.StringIO()
    writer = csv.DictWriter(table, list(TracePoint.model_fields))
    writer.writeheader()
    writer.writerows(points)
    return Response(table.getvalue(), media_type="text/csv")


@router.post(
    "/{id}/predict",
    summary="Predict with a job's coefficients",
    response_model=Predictions,
    responses=documented(404, 409, 413),
    openapi_extra=json_body(PredictRequest),
)
async def predict(caller: Call, id: str) -> Response:
    body = await caller.body()
    return json_reply(await caller.service.helpers.run(operations.predict, caller.owner, id, body))
