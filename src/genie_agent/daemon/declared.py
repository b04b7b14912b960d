"""Finds the declarations in a package, and gives each the services that it asks for."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any


def declared_in(package: str, name: str) -> list[Any]:
    """What each of the package's modules calls `name`, where it has that."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    modules = (importlib.import_module(each.name) for each in found)
    return [getattr(module, name) for module in modules if hasattr(module, name)]


def services_for(function: Callable[..., object], services: Mapping[str, object]) -> dict[str, Any]:
    """One for each of its keyword-only parameters."""
    parameters = inspect.signature(function).parameters.values()
    return {each.name: services[each.name] for each in parameters if each.kind is each.KEYWORD_ONLY}
