"""The FastAPI application and its OpenAPI schema."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException

from app import problems
from app.access import Gate, needs_key
from app.routes import datasets, jobs, operation, pictures, studies
from app.routes.common import BODY_MODELS
from app.service import Service
from app.web import page
from dualgap.results import ProblemDetails

ROUTERS = [part.router for part in (jobs, pictures, studies, datasets, operation, page)]
_NOT_HTTP = {
    "description": "The request is not valid HTTP, or its address is over 64 KiB.",
    "content": {"text/plain": {"schema": {"type": "string"}}},
}


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="dualgap",
        summary="Convex optimization jobs for machine learning, with a proved gap to the optimum.",
        version=operation.VERSION,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), problems.answer),
    )
    app.state.service = service
    app.add_middleware(Gate, settings=service.settings)
    for router in ROUTERS:
        app.include_router(router)
    generate, keyed = app.openapi, bool(service.settings.api_keys)
    app.openapi = cache(lambda: _completed(generate(), keyed))  # type: ignore[method-assign]
    return app


def _completed(schema: dict[str, Any], keyed: bool) -> dict[str, Any]:
    """Add what FastAPI cannot see: bodies that routes parse themselves, and the gate's replies."""
    components = schema["components"]
    bodies: list[type[BaseModel]] = [*BODY_MODELS, ProblemDetails]
    _, models = models_json_schema(
        [(model, "validation") for model in bodies],
        ref_template="#/components/schemas/{model}",
    )
    components["schemas"] |= models["$defs"]
    for stock in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(stock, None)
    if keyed:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for described in operations.values():
            statuses = [] if keyed else [403]
            if "422" in described["responses"]:
                statuses.append(422)
                described["responses"]["400"] = _NOT_HTTP
            if needs_key(path):
                statuses.append(503)
            if needs_key(path) and keyed:
                statuses.append(401)
                described["security"] = [{"key": []}]
            for status, reply in problems.documented(*statuses).items():
                described["responses"][str(status)] = reply
    return schema
