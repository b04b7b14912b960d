"""A hit of the index in words, the same for the terminal, the model and the post."""

from collections.abc import Mapping
from typing import Any

from genie_agent.core.text import one_line, printable


def heading(hit: Mapping[str, Any]) -> str:
    if hit["kind"] == "option":
        return printable(f"{hit['name']} (option of {', '.join(hit['systems'])})")
    provides = f", provides {hit['program']}" if hit["kind"] == "program" else ""
    return printable(f"{hit['name']} {hit.get('version', '')}".rstrip() + f" (package{provides})")


def describe(hit: Mapping[str, Any], size: int = 200) -> str:
    """`size` bounds each line."""
    if hit["kind"] == "option":
        facts = {name: hit[name] for name in ("type", "default", "example")}
        facts["declared in"] = ", ".join(hit["declarations"][:1])
        flags = ["removed"] * bool(hit.get("removed"))
    else:
        facts = {"licence": ", ".join(hit.get("license", ()))}
        facts["platforms"] = ", ".join(hit.get("platforms", ()))
        flags = [flag for flag in ("unfree", "broken", "insecure") if hit.get(flag)]
    lines = [hit["description"], *(f"{name}: {fact}" for name, fact in facts.items() if fact)]
    lines += [f"marked as {' and '.join(flags)}"] if flags else []
    shown = (one_line(printable(line)) for line in lines if line)
    cut = (line if len(line) <= size else f"{line[:size]}…" for line in shown)
    return "\n  ".join([heading(hit), *cut])
