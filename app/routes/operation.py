"""What the service can do, and how it is doing."""

import asyncio
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from itertools import accumulate
from typing import Any, get_args

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from pydantic import BaseModel

from app.problems import documented, problem
from app.routes.common import Call
from app.service import Service
from dualgap.settings import Limits
from dualgap.spec import JobSpec
from dualgap.spec.data import Format
from dualgap.store.tallies import BUCKETS, Tallies

router = APIRouter(tags=["service"])

VERSION = version("dualgap")


class Capabilities(BaseModel):
    """What this service can solve, and its limits. The OpenAPI schema has each one's options."""

    version: str
    losses: list[str]
    penalties: list[str]
    constraints: list[str]
    models: list[str]
    solvers: list[str]
    formats: list[str]
    limits: Limits


class Health(BaseModel):
    status: str


@cache
def _types(field: str) -> list[str]:
    """The names that a field of a job accepts, as its schema has them."""
    schema = JobSpec.model_json_schema()

    def names(node: Any) -> Iterator[str]:
        if "$ref" in node:
            yield from names(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "type" in node.get("properties", ()):
            tag = node["properties"]["type"]
            yield from tag.get("enum") or [tag["const"]]
        for option in (*node.get("oneOf", ()), *node.get("anyOf", ())):
            yield from names(option)
        if "items" in node:
            yield from names(node["items"])

    return list(dict.fromkeys(names(schema["properties"][field])))


@router.get("/v1/capabilities", summary="What it can solve, and its limits")
def get_capabilities(caller: Call) -> Capabilities:
    return Capabilities(
        version=VERSION,
        losses=_types("loss"),
        penalties=["l1", "l2", "group"],
        constraints=_types("constraints"),
        models=_types("model"),
        solvers=_types("solver"),
        formats=list(get_args(Format)),
        limits=caller.service.settings.limits,
    )


@router.get("/healthz", summary="Alive")
async def get_health() -> Health:
    return Health(status="ok")


@router.get(
    "/readyz", summary="Able to take work", response_model=Health, responses=documented(503)
)
async def get_readiness(request: Request) -> Health | Response:
    """503 while the database or Redis is out of reach, or the embedded workers are starting."""
    service: Service = request.app.state.service
    await service.query(service.store.database.ping)
    if service.pool and not service.pool.warm:
        detail = "The workers are starting. On a first start they compile, for about a minute."
    elif not await asyncio.to_thread(service.signals.reachable):
        detail = "Redis is not answering. Jobs are accepted, and run once it is back."
    else:
        return Health(status="ready")
    return problem(503, detail)


class _Jobs(Collector):
    def __init__(self, tallies: Tallies) -> None:
        self._tallies = tallies

    def collect(self) -> Iterator[Metric]:
        unfinished, totals = self._tallies.unfinished(), self._tallies.totals()
        depth, age = unfinished["queued"]
        yield GaugeMetricFamily("dualgap_queue_depth", "Jobs waiting for a worker.", depth)
        yield GaugeMetricFamily("dualgap_queue_oldest_seconds", "Age of the oldest of them.", age)
        yield GaugeMetricFamily("dualgap_jobs_running", "Jobs running.", unfinished["running"][0])
        ended = CounterMetricFamily(
            "dualgap_jobs", "Jobs that have ended.", labels=["state", "outcome"]
        )
        for name, count in totals.items():
            if name.startswith("ended "):
                ended.add_metric(name.split()[1:], count)
        yield ended
        for span, name, meaning in (
            ("wait", "dualgap_wait_seconds", "From submission to the first start."),
            ("run", "dualgap_solve_seconds", "From the first start to the end."),
        ):
            counts = accumulate(totals.get(f"{span} {bound}", 0.0) for bound in BUCKETS)
            buckets = list(zip(map(floatToGoString, BUCKETS), counts, strict=True))
            yield HistogramMetricFamily(name, meaning, buckets, totals.get(f"{span} sum", 0.0))


@router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
async def get_metrics(caller: Call) -> Response:
    """They come from the database, so every API process reports the whole deployment."""
    text = await caller.service.query(generate_latest, _Jobs(caller.service.store.tallies))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
