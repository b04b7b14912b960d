"""The settings about old threads and metrics."""

from typing import Annotated

from pydantic import Field

from genie_agent.config.values import FilePath, Seconds, Section, Url

_HOUR_S = 3600


class S3(Section):
    bucket: Annotated[str, Field(min_length=3)]
    key_id: Annotated[str, Field(min_length=1)]
    key_file: FilePath
    endpoint: Url | None = None
    region: str = "us-east-1"
    prefix: str = ""


class Archive(Section):
    close_after_s: Seconds = 24 * _HOUR_S
    collect_after_s: Seconds = 96 * _HOUR_S
    retention_s: Seconds = 365 * 24 * _HOUR_S
    s3: S3 | None = None


class Metrics(Section):
    port: Annotated[int, Field(gt=0, lt=65536)]
