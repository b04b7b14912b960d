"""Get the default model from the hub, or the fallback if the hub refuses the default."""

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError

from genie_agent.llm.embedded import EmbeddedModelError
from genie_agent.llm.embedded.catalog import (
    DEFAULT,
    FALLBACK,
    FALLBACK_WEIGHTS,
    Model,
    installed,
    models_dir,
)
from genie_agent.llm.embedded.convert import DESCRIPTION_FILES, convert

# Answers that asking again will not change, unlike a 429, a 5xx or a broken connection.
_REFUSALS = frozenset({401, 403, 404, 410, 451})
# The 16-bit checkpoint and its copy at about 5 bits a weight are on disk together.
_CONVERSION_SPACE_FACTOR = 1 + 5 / 16


class _RefusedError(EmbeddedModelError):
    """The hub answered, and will not serve this model."""


def download() -> None:
    """Put a model in the models folder, unless another process gets there first."""
    with _exclusive_scratch() as scratch:
        if installed():
            return
        try:
            _install(_download_default(scratch), DEFAULT)
        except _RefusedError as refusal:
            print(f"Trying {FALLBACK.name}, because {refusal}.", file=sys.stderr)
            _install(_build_fallback(scratch), FALLBACK)


@contextmanager
def _exclusive_scratch() -> Iterator[Path]:
    """An empty folder on the models' file system, held by one process at a time."""
    models_dir().mkdir(parents=True, exist_ok=True)
    scratch = models_dir() / ".partial"
    with (models_dir() / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another process that is fetching the model.", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(scratch, ignore_errors=True)  # A killed run could not tidy up.
        try:
            scratch.mkdir()
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _download_default(scratch: Path) -> Path:
    size = _size_on_hub(DEFAULT, DEFAULT.filename)
    _require_space(DEFAULT, size)
    _announce(DEFAULT, size)
    return _download_file(DEFAULT, DEFAULT.filename, scratch)


def _build_fallback(scratch: Path) -> Path:
    size = sum(_size_on_hub(FALLBACK, filename) for filename in FALLBACK_WEIGHTS)
    _require_space(FALLBACK, size * _CONVERSION_SPACE_FACTOR)
    _announce(FALLBACK, size)
    for filename in (*DESCRIPTION_FILES, *FALLBACK_WEIGHTS):
        _download_file(FALLBACK, filename, scratch)
    converted = scratch / FALLBACK.filename
    try:
        convert(scratch, converted)
    except ValueError as error:
        raise EmbeddedModelError(f"cannot convert {FALLBACK.name}: {error}") from error
    return converted


def _size_on_hub(model: Model, filename: str) -> int:
    """Only this first question can count as a refusal, so a broken download never does."""
    try:
        return get_hf_file_metadata(hf_hub_url(model.repository, filename)).size or 0
    except Exception as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in _REFUSALS:
            raise _RefusedError(
                f"{constants.ENDPOINT} refuses {model.name} (HTTP {error.response.status_code})"
            ) from error
        raise _download_failed(model, error) from error


def _download_file(model: Model, filename: str, scratch: Path) -> Path:
    try:
        return Path(hf_hub_download(model.repository, filename, local_dir=scratch))
    except Exception as error:  # The client's HTTP and Xet transports share no error class.
        raise _download_failed(model, error) from error


def _download_failed(model: Model, error: Exception) -> EmbeddedModelError:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return EmbeddedModelError(f"cannot download {model.name} from {constants.ENDPOINT}: {cause}")


def _require_space(model: Model, needed: float) -> None:
    free = shutil.disk_usage(models_dir()).free
    if free < needed:
        raise EmbeddedModelError(
            f"{model.name} needs {needed / 1e9:.1f} GB of disk space, but {models_dir()} has "
            f"{free / 1e9:.1f} GB; free some, or point XDG_CACHE_HOME at another disk"
        )


def _announce(model: Model, size: int) -> None:
    print(f"Downloading {model.name} ({size / 1e9:.1f} GB) to {models_dir()}.", file=sys.stderr)


def _install(file: Path, model: Model) -> None:
    with file.open("rb") as content:
        # A filtering proxy can answer 200 with a page of its own.
        if content.read(4) != b"GGUF":
            raise EmbeddedModelError(f"what {constants.ENDPOINT} sent is not a GGUF model")
        os.fsync(content.fileno())
    file.replace(model.path)
