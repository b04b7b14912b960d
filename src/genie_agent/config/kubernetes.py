"""The settings for evaluations as Kubernetes Jobs. docs/kubernetes.md explains them."""

from typing import Annotated

from pydantic import Field, field_validator

from genie_agent.config.values import FilePath, Seconds, Section, Url

Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)]


class Kubernetes(Section):
    server: Url
    token_file: FilePath
    ca_file: FilePath | None = None
    namespace: Name = "genie-eval"
    image: Annotated[str, Field(pattern=r"^\S+$")]
    claim: Name = "genie-files"
    folder: FilePath
    cpus: Annotated[float, Field(ge=0.001, allow_inf_nan=False)] = 1
    start_timeout_s: Seconds = 120
    runtime_class: Name | None = None
    builders_secret: Name = "genie-builders"

    @field_validator("server")
    @classmethod
    def _is_encrypted(cls, server: str) -> str:
        if not server.startswith("https:"):
            raise ValueError("write an https address, since the token is sent there")
        return server
