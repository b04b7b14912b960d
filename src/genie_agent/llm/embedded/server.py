"""Serve a model with llama.cpp's OpenAI-compatible server."""

import os
import signal
from importlib.resources import files
from pathlib import Path

import psutil
import xllamacpp

from genie_agent.llm.embedded import EmbeddedModelError
from genie_agent.llm.embedded.catalog import CONTEXT_TOKENS, InstalledModel

_HOST = "127.0.0.1"
_PROMPT_CACHE_MIB = 2048
_LOG_ERRORS_ONLY = 1


def serve(model: InstalledModel, at: int | Path) -> None:
    """Serve until a signal ends the process. There is no state to save first."""
    if isinstance(at, Path):
        os.umask(0o077)
        if at.is_socket():
            at.unlink()
    try:
        _server = xllamacpp.Server(_parameters(model, at))  # It stops when it is collected.
    except RuntimeError as error:
        place = at if isinstance(at, Path) else f"{_HOST}:{at}"
        raise EmbeddedModelError(f"cannot serve {model.path} on {place}: {error}") from error
    while True:
        signal.pause()


def _parameters(model: InstalledModel, at: int | Path) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = str(model.path)
    params.model_alias = {model.name}
    if model.weak:
        params.chat_template = files(__package__).joinpath("fallback.jinja").read_text("utf-8")

    if isinstance(at, Path):
        params.hostnames = [str(at)]  # llama.cpp knows a socket by its ending.
    else:
        params.hostnames, params.port = [_HOST], at
        params.cors_origins = f"http://{_HOST}:{at}"
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _LOG_ERRORS_ONLY

    params.n_ctx = CONTEXT_TOKENS
    params.ctx_shift = False
    # Each slot would hold over a gigabyte from the start. With one, the prompts that are not in
    # use wait in a cache that grows only as needed; a similarity of 0 consults it every time.
    params.n_parallel = 1
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.slot_prompt_similarity = 0.0

    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _usable_cores()
    # On a CPU this reads long prompts much faster, and writes somewhat slower.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_ENABLED
    return params


def _usable_cores() -> int:
    """llama.cpp's threads spin while they wait for each other, so each needs a real core."""
    allowed = len(os.sched_getaffinity(0))
    return min(allowed, psutil.cpu_count(logical=False) or allowed)
