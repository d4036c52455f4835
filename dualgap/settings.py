"""Every setting of the service. Each is read from the environment as `DUALGAP_<NAME>`."""

import ipaddress
import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MIB = 1 << 20
GIB = 1 << 30


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@lru_cache(maxsize=16)  # it is asked of every request
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _most_of_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * 3 // 4


class Limits(BaseModel):
    """What the service refuses to take on."""

    max_body_bytes: PositiveInt = Field(64 * MIB, description="Size of a JSON request.")
    max_upload_bytes: PositiveInt = Field(8 * GIB, description="Size of an uploaded file.")
    max_decompressed_bytes: PositiveInt = Field(
        16 * GIB, description="Size of an uploaded file after decompression."
    )
    max_nesting: PositiveInt = Field(32, description="Depth of lists and objects in a request.")
    max_rows: PositiveInt = Field(
        100_000_000, description="Rows of data, also as declared by a sparse shape."
    )
    max_columns: PositiveInt = Field(100_000, description="Named columns of a table.")
    max_features: PositiveInt = Field(
        20_000_000, description="Features of a problem, also as declared by a sparse shape."
    )
    max_classes: PositiveInt = Field(1_000, description="Classes of a multinomial target.")
    max_model_entries: PositiveInt = Field(
        500_000_000,
        description="Numbers in an expanded model: polynomial features, a kernel matrix, a "
        "network's layers, or features times classes.",
    )
    max_path_entries: PositiveInt = Field(
        50_000_000, description="Coefficients along a path: values times features times classes."
    )
    max_queued_jobs: PositiveInt = Field(10_000, description="Jobs waiting for a worker.")
    max_run_seconds: PositiveFloat = Field(
        6 * 3600, description="Run time of a job; also its `time_limit` when it gives none."
    )
    max_memory_bytes: PositiveInt = Field(
        default_factory=_most_of_memory,
        description="Memory of one job, not counting the dataset files that it maps.",
    )
    max_attempts: PositiveInt = Field(5, description="Runs of a job whose process keeps dying.")


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="DUALGAP_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = Path("dualgap-data")
    workers: PositiveInt = Field(default_factory=lambda: min(usable_cores(), 8) + 1)
    broker_url: SecretStr | None = None
    database_url: SecretStr | None = None

    api_keys: Annotated[list[SecretStr], NoDecode] = []
    allow_unauthenticated: bool = False
    allowed_hosts: Annotated[list[str], NoDecode] = []

    lease_seconds: PositiveFloat = 10.0
    stop_grace_seconds: PositiveFloat = 10.0
    retention_days: PositiveFloat | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @field_validator("api_keys", "allowed_hosts", mode="before")
    @classmethod
    def _split_commas(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        items = [item.strip() for item in value.split(",") if item.strip()]
        if not items:  # an empty list of keys would switch authentication off
            raise ValueError("holds only commas and spaces; leave it unset to mean none")
        return items

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, value: Path) -> Path:
        return value.expanduser().resolve()

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    def dataset_folder(self, dataset_id: str) -> Path:
        return self.data_dir / "datasets" / dataset_id
