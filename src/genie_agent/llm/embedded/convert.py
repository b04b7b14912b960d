"""Turn a SmolLM checkpoint into a 4-bit GGUF file, one tensor at a time and without torch."""

import json
import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

# A checkpoint is these, and its `*.safetensors`.
DESCRIPTION_FILES = ("config.json", "tokenizer.json")

# llama.cpp's name for the way that each architecture's tokenizer splits text.
_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
_BF16_BYTES = 2
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    file: Path
    offset: int

    @property
    def stored_as(self) -> gguf.GGMLQuantizationType:
        # llama.cpp wants the normalisation vectors at full precision.
        types = gguf.GGMLQuantizationType
        if len(self.shape) == 1:
            return types.F32
        # The embeddings also choose the next token, and suffer most from rounding.
        return types.Q8_0 if self.name == "token_embd.weight" else types.Q4_0

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return gguf.quant_shape_to_byte_shape(self.shape, self.stored_as)


def convert(checkpoint: Path, target: Path) -> None:
    """Write `target` from the checkpoint in a folder. Bad files raise `ValueError`."""
    config = _read_json(checkpoint / "config.json")
    with closing(gguf.GGUFWriter(target, config.get("model_type"))) as writer:
        try:
            _describe_network(writer, config)
            _describe_tokenizer(writer, checkpoint, config)
            tensors = [
                tensor
                for file in sorted(checkpoint.glob("*.safetensors"))
                for tensor in _list_tensors(file, config["num_hidden_layers"])
            ]
        except KeyError as error:
            raise ValueError(f"the checkpoint lacks {error}") from error
        for tensor in tensors:
            shape = tensor.stored_shape
            writer.add_tensor_info(
                tensor.name, shape, np.dtype(np.uint8), math.prod(shape), tensor.stored_as
            )
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in track(tensors, "Converting", console=Console(stderr=True)):
            rows = _quantize(tensor)
            if ".attn_q." in tensor.name:
                rows = _interleave_rotary_halves(rows, config["num_attention_heads"])
            elif ".attn_k." in tensor.name:
                rows = _interleave_rotary_halves(rows, config["num_key_value_heads"])
            writer.write_tensor_data(rows)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(checkpoint / "tokenizer.json")
    added, types = tokenizer["added_tokens"], gguf.TokenType
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    special = {t["content"]: types.CONTROL if t["special"] else types.USER_DEFINED for t in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([special.get(token, types.NORMAL) for token in tokens])
    # A merge is "a b" or ["a", "b"], depending on the version of the library that saved it.
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _list_tensors(file: Path, layers: int) -> Iterator[_Tensor]:
    """Read the safetensors header, as that format's own library has no bfloat16 without torch."""
    file_size = file.stat().st_size
    with file.open("rb") as weights:
        header_size = int.from_bytes(weights.read(8), "little")
        data_start = 8 + header_size
        if data_start > file_size:
            raise ValueError(f"{file.name} is not a safetensors file")
        header = json.loads(weights.read(header_size))
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for source_name, entry in header.items():
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None or entry["dtype"] != "BF16":
            raise ValueError(f"{source_name} is not a bfloat16 tensor of a Llama network")
        start, end = entry["data_offsets"]
        if data_start + end > file_size:
            raise ValueError(f"{file.name} is cut short")
        yield _Tensor(name, tuple(entry["shape"]), file, data_start + start)


def _quantize(tensor: _Tensor) -> NDArray[np.uint8]:
    """The tensor's stored bytes, row by row. Only a few rows are ever held as floats."""
    width = tensor.shape[-1]
    rows = np.empty(tensor.stored_shape, np.uint8).reshape(-1, tensor.stored_shape[-1])
    with tensor.file.open("rb") as weights:
        weights.seek(tensor.offset)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = rows[start : start + _ROWS_AT_ONCE]
            bfloat16 = np.frombuffer(weights.read(len(block) * width * _BF16_BYTES), "<u2")
            # A bfloat16 is the upper half of a float32.
            floats = (bfloat16.astype(np.uint32) << 16).view(np.float32).reshape(-1, width)
            block[:] = gguf.quantize(floats, tensor.stored_as).view(np.uint8)
    return rows


def _interleave_rotary_halves(rows: NDArray[np.uint8], heads: int) -> NDArray[np.uint8]:
    """Transformers pairs each head's first half with its second; llama.cpp pairs neighbours."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
