"""Tier 1's tools. Every module here defines one `TOOL`, and is offered by being here."""

import importlib
import pkgutil
from typing import Any

from genie_agent.root.toolkit import Tool

_MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]

TOOLS: dict[str, Tool[Any]] = {module.TOOL.name: module.TOOL for module in _MODULES}
