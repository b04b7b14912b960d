"""Structured logs, as journal fields or as lines. Callers log facts, never people's text."""

import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import structlog
from structlog.typing import EventDict

from genie_agent.config.locate import LOG_LEVEL
from genie_agent.core.redactor import Redactor

_PRIORITIES = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}


def configure_logs(daemon: str, redactor: Redactor) -> None:
    journalled = _stderr_is_the_journal()
    send = _native_sender() if journalled else None

    def emit(_logger: Any, level: str, event: EventDict) -> NoReturn:
        trace = _frames() if event.pop("exc_info", False) else ""
        facts = "".join(f" {name}={value!r}" for name, value in event.items() if name != "event")
        message = redactor.redact(event["event"] + facts + trace)
        if send:
            fields = {f"GENIE_{k.upper()}": redactor.redact(str(v)) for k, v in event.items()}
            fields |= {"MESSAGE": message, "PRIORITY": str(_PRIORITIES[level])}
            fields |= {"SYSLOG_IDENTIFIER": f"genie-{daemon}"}
            send(*(f"{name}={value}" for name, value in fields.items()))
        elif journalled:
            sys.stderr.write(_with_priority(level, message))
        else:
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            sys.stderr.write(f"{now} {level:<7} {daemon}: {message}\n")
        raise structlog.DropEvent

    structlog.configure(
        processors=[structlog.contextvars.merge_contextvars, emit],
        wrapper_class=structlog.make_filtering_bound_logger(os.environ.get(LOG_LEVEL, "info")),
        cache_logger_on_first_use=True,
    )


def last_words(text: str) -> None:
    """Why a daemon ends, which may be before its logs are set up."""
    sys.stderr.write(_with_priority("error", text) if _stderr_is_the_journal() else f"{text}\n")


def _stderr_is_the_journal() -> bool:
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _native_sender() -> Callable[..., None] | None:
    try:
        from systemd import journal
    except ImportError:  # Without the `systemd` extra, entries have a priority but no fields.
        return None
    send: Callable[..., None] = journal.sendv
    return send


def _with_priority(level: str, text: str) -> str:
    return "".join(f"<{_PRIORITIES[level]}>{line}\n" for line in text.splitlines())


def _frames() -> str:
    """Where it failed. The message and the locals could quote a user, so they stay out."""
    error = sys.exception()
    frames = "".join(traceback.format_tb(error.__traceback__ if error else None))
    return f"\n{frames}{type(error).__name__}"
