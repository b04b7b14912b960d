"""Reads how much context a server gives a model, from its list of models."""

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

# Relative to `base_url`. Ollama has the size only in its own list, and only of loaded models.
MODELS = "models"
OLLAMA_MODELS = "../api/ps"
LM_STUDIO_MODELS = "../api/v0/models"


class _Model(BaseModel, defer_build=True):
    name: str = Field(validation_alias=AliasChoices("id", "name"))
    owned_by: str = ""
    # In the words of vLLM, llama.cpp, LM Studio and Ollama.
    context: int | None = Field(
        None,
        validation_alias=AliasChoices(
            "max_model_len", AliasPath("meta", "n_ctx"), "loaded_context_length", "context_length"
        ),
    )


class _Listing(BaseModel, defer_build=True):
    models: list[_Model] = Field(validation_alias=AliasChoices("data", "models"))


def listed_context(listing: bytes, name: str) -> int | None:
    try:
        models = _Listing.model_validate_json(listing).models
    except ValidationError:
        return None
    if len(models) == 1 and models[0].owned_by == "llamacpp":  # It answers to any name.
        return models[0].context
    contexts = {_plain(model.name): model.context for model in models}
    return contexts.get(_plain(name)) or None


def _plain(name: str) -> str:
    return name.lower().removesuffix(":latest")
