"""Uploaded files."""

import asyncio
import hashlib
import logging
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from app import operations
from app.problems import documented
from app.replies import dataset_json, page_json
from app.routes.common import Call, Caller, Cursor, IdempotencyKey, Limit, json_reply
from dualgap import datasets
from dualgap.results import Dataset, DatasetList
from dualgap.spec import UploadOptions
from dualgap.store.owned import Idempotency

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_BLOCK_BYTES = 2**20


class UploadQuery(UploadOptions):
    name: Annotated[str, Field(max_length=255, examples=["sales.csv"])] = "data"
    """The file's name. Its ending gives the format; it is never used as a path."""


@router.post(
    "",
    summary="Upload a file",
    status_code=201,
    response_model=Dataset,
    responses=documented(409, 413, 507),
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def upload_dataset(
    caller: Call, query: Annotated[UploadQuery, Query()], key: IdempotencyKey = None
) -> Response:
    """The file is the raw body."""
    service, owner, stored = caller.service, caller.owner, caller.service.store.datasets
    options = UploadOptions.model_construct(**query.model_dump(exclude={"name"}))
    datasets.format_of(query.name, options)
    digest = hashlib.sha256(query.model_dump_json().encode()) if key else None
    scratch = stored.new_scratch()
    try:
        await _save(caller, scratch / "upload", digest)
        idempotency = None
        if key and digest:
            idempotency = Idempotency.of(owner, "dataset", key, digest.hexdigest())
        if not (id := await service.query(stored.first_use, idempotency)):
            arguments = (owner, scratch / "upload", query.name, options, scratch, idempotency)
            async with service.helpers.reading:
                id = await service.helpers.run(operations.add_dataset, *arguments)
    finally:
        await asyncio.to_thread(stored.remove_scratch, scratch)
    log.info("dataset stored", extra={"dataset": id})
    row = await service.query(stored.get, owner, id)
    return json_reply(dataset_json(row), 201, f"/v1/datasets/{id}")


async def _save(caller: Caller, path: Path, digest: "hashlib._Hash | None") -> None:
    with path.open("wb") as file:

        def write(block: bytearray) -> None:
            file.write(block)
            if digest:
                digest.update(block)

        block = bytearray()
        async for chunk in caller.chunks("max_upload_bytes"):
            block += chunk
            if len(block) >= _BLOCK_BYTES:
                await asyncio.to_thread(write, block)
                block.clear()
        write(block)


@router.get("", summary="List, newest first", response_model=DatasetList)
async def list_datasets(caller: Call, limit: Limit = 50, cursor: Cursor = None) -> Response:
    service = caller.service
    rows, cursor = await service.query(service.store.datasets.page, caller.owner, limit, cursor)
    return json_reply(page_json([dataset_json(row) for row in rows], cursor))


@router.get("/{id}", summary="Describe", response_model=Dataset, responses=documented(404))
async def get_dataset(caller: Call, id: str) -> Response:
    service = caller.service
    return json_reply(
        dataset_json(await service.query(service.store.datasets.get, caller.owner, id))
    )


@router.delete("/{id}", summary="Delete", status_code=204, responses=documented(404, 409, 507))
async def delete_dataset(caller: Call, id: str) -> None:
    """Refused while an unfinished job needs it. Finished jobs still predict."""
    await caller.service.query(caller.service.store.datasets.delete, caller.owner, id)
    log.info("dataset deleted", extra={"dataset": id})
