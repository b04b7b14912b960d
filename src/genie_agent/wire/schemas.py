"""Generates `schemas/*.json` from the models: python -m genie_agent.wire.schemas FOLDER."""

import importlib
import json
import pkgutil
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from genie_agent import wire
from genie_agent.wire.envelope import Body, Envelope
from genie_agent.wire.results import Draft, EvalResult, VerdictIn, VerdictOut, Verification

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
NAMED: dict[str, type[BaseModel]] = {
    "draft": Draft,
    "eval_result": EvalResult,
    "verdict_in": VerdictIn,
    "verdict_out": VerdictOut,
    "verification": Verification,
}


def bodies() -> dict[str, type[Body]]:
    for module in pkgutil.iter_modules(wire.__path__):
        importlib.import_module(f"{wire.__name__}.{module.name}")
    own = (body for body in Body.__subclasses__() if body.__module__.startswith(wire.__name__))
    return {body.kind: body for body in sorted(own, key=lambda body: body.kind)}


def generate() -> dict[str, dict[str, Any]]:
    schemas = {name: model.model_json_schema() for name, model in NAMED.items()}
    return {
        name: DIALECT | schema for name, schema in (schemas | {"envelope": _envelope()}).items()
    }


def _envelope() -> dict[str, Any]:
    kinds = bodies()
    references, definitions = models_json_schema([(body, "validation") for body in kinds.values()])
    pairs = [
        {"properties": {"kind": {"const": kind}, "body": references[body, "validation"]}}
        for kind, body in kinds.items()
    ]
    return Envelope.model_json_schema() | {"oneOf": pairs} | definitions


if __name__ == "__main__":
    for name, schema in generate().items():
        Path(sys.argv[1], f"{name}.json").write_text(json.dumps(schema, indent=2) + "\n")
