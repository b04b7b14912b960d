"""Reads a model's verdict, which must say one thing."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from genie_agent.llm.schema import as_variant

Verdict = TypeVar("Verdict", bound=BaseModel)


def read_verdict(shape: type[Verdict], text: str) -> Verdict:
    """Raises ValueError. Of a repeated key JSON parsers keep the last, `allow` after `reject`."""
    try:
        verdict = shape.model_validate_json(text)
    except ValidationError:
        verdict = shape.model_validate_json(to_json(as_variant(shape, from_json(text))))
    json.loads(text, object_pairs_hook=_refuse_repeats)
    return verdict


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
