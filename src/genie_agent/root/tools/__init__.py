"""Tier 1's tools. Every module here defines one `TOOL`, and is offered by being here."""

import importlib
import pkgutil
from typing import Any

from genie_agent.root.toolkit import Tool, ToolContext

_MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]

TOOLS: dict[str, Tool[Any]] = {module.TOOL.name: module.TOOL for module in _MODULES}


def offered(context: ToolContext) -> tuple[str, ...]:
    """The tools that work in this thread and are granted to the turn's sender."""
    granted = context.parts.config.profile(context.history.sender).tools
    if context.part:
        granted = frozenset(
            name for name in context.part.skill.tools if granted is None or name in granted
        )
    return tuple(
        name
        for name, tool in TOOLS.items()
        if tool.available(context) and (granted is None or name in granted or name == "reply")
    )
