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


def as_one_object(schema: dict[str, Any]) -> dict[str, Any]:
    """A union of objects as one object, since hosted servers take nothing else at the root."""
    if not (variants := schema.get("anyOf")):
        return schema
    properties: dict[str, Any] = {}
    for variant in variants:
        for name, member in variant["properties"].items():
            if "const" in member:
                properties.setdefault(name, {"type": member["type"], "enum": []})
                properties[name]["enum"].append(member["const"])
            else:
                only = f"Only with {', '.join(map(str, _tags(variant).values()))}"
                properties.setdefault(name, member | {"description": only})
    required = [name for name in properties if all(name in each["required"] for each in variants)]
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def as_variant(union: type[BaseModel], given: Any) -> Any:
    """What a model wrote under `as_one_object`, which let it fill or skip any variant's fields."""
    variants = compact_schema(union).get("anyOf", []) if isinstance(given, dict) else []
    for variant in variants:
        if (tags := _tags(variant)) and all(given.get(name) == tags[name] for name in tags):
            own = variant["properties"]
            foreign = {name for each in variants for name in each["properties"]} - own.keys()
            kept = {k: v for k, v in given.items() if k not in foreign and v is not None}
            return dict.fromkeys(variant["required"], "") | kept
    return given


def _tags(variant: dict[str, Any]) -> dict[str, Any]:
    members = variant.get("properties", {})
    return {name: member["const"] for name, member in members.items() if "const" in member}
