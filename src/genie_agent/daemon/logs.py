"""Structured logs on standard error. Callers log facts, never people's text."""

import os
import sys
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict

from genie_agent.config.locate import LOG_LEVEL
from genie_agent.core.redactor import Redactor


def configure_logs(daemon: str, redactor: Redactor) -> None:
    def render(_logger: Any, level: str, event: EventDict) -> str:
        heading = f"{event.pop('timestamp')} {level:<7} {daemon}: {event.pop('event')}"
        trace = _frames() if event.pop("exc_info", False) else ""
        facts = "".join(f" {name}={value!r}" for name, value in event.items())
        return redactor.redact(heading + facts + trace)

    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.TimeStamper(fmt="%Y-%m-%dT%H:%M:%SZ"),
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(os.environ.get(LOG_LEVEL, "info")),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


def _frames() -> str:
    """Where it failed. The message and the locals could quote a user, so they stay out."""
    error = sys.exception()
    frames = "".join(traceback.format_tb(error.__traceback__ if error else None))
    return f"\n{frames}{type(error).__name__}"
