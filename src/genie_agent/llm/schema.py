"""JSON schemas as model servers take them: short, and without references."""

import functools
from typing import Any

from pydantic import BaseModel


@functools.cache
def compact_schema(model: type[BaseModel], *left_out: str) -> dict[str, Any]:
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def compact(node: Any) -> Any:
        if isinstance(node, list):
            return [compact(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return compact(definitions[node["$ref"].rpartition("/")[2]])
        # A property that is named `title` holds a schema, not a string.
        kept = {
            key: value
            for key, value in node.items()
            if key not in ("title", *left_out) or type(value) is dict
        }
        return {key: compact(value) for key, value in kept.items()}

    compacted: dict[str, Any] = compact(schema)
    return compacted


def response_format(name: str, model: type[BaseModel]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": compact_schema(model)}}
