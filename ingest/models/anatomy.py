"""The sizes of a dense decoder and the places of its neurons, read off transformers' modules."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from topicscope.ingest.models.linear import linear_sizes
from topicscope.warehouse.errors import TopicscopeError, first_line

Config = dict[str, Any]

# Words in the names of a block's modules that mix positions, or feed it another input.
NOT_MLP = re.compile(r"att(n|ention)|mixer|mamba|conv|temporal|per_layer|altup|laurel")
EXPERTS = re.compile(r"expert|moe")
WINDOW_SETTINGS = ("sliding_window", "window_size", "attention_chunk_size")
USUAL_CONTEXT = 1024  # For a model that sets no limit.


class UnsupportedError(TopicscopeError):
    """Why a model is no dense decoder, in words that follow its name."""


@contextmanager
def naming(model: str) -> Iterator[None]:
    """Complete the message of an UnsupportedError."""
    try:
        yield
    except UnsupportedError as error:
        raise TopicscopeError(f"Model {model} {error}") from error


@dataclass(frozen=True)
class Anatomy:
    blocks: str  # The list of blocks, within the base model.
    mlp_output: str  # Within a block, the projection whose inputs are the neurons.
    layers: int
    residual_size: int
    mlp_size: int
    token_count: int
    is_gated: bool  # Its neurons are products, and so fire with either sign.
    context_length: int
    window: int  # The most positions of which the last, in every layer, sees them all.
    cached_per_token: int  # The numbers in one position's keys and values, over all layers.
    configured_start: int | None  # The start token by config.json, which may be wrong.
    parameters: int


def read_anatomy(config: Config) -> Anatomy | str:
    """From config.json alone. Text in its place says why the model is no dense decoder."""
    try:
        return anatomy_of(_skeleton(config))
    except UnsupportedError as error:
        return str(error)


def anatomy_of(model: Any) -> Anatomy:
    """Of a transformers model, with or without its weights and its language-model head."""
    config = model.config.get_text_config()
    kind = model.config.model_type
    _require_decoder(kind, model.config.is_encoder_decoder)
    if any(EXPERTS.search(name) for name, _ in model.named_parameters()):
        raise UnsupportedError(
            f"is a mixture of experts ({kind}), where a token reaches only some of a layer's "
            "neurons. Only dense decoders are supported."
        )
    width = getattr(config, "hidden_size", 0)
    name, blocks = _blocks(model.base_model, config)
    mlps = {_mlp(block, width) for block in blocks}
    if len(mlps) != 1 or not (mlp := mlps.pop()):
        raise UnsupportedError(
            f"has the unsupported architecture {kind!r}: its layers do not each have one MLP, "
            "all of one size."
        )
    mlp_output, mlp_size, is_gated = mlp
    context = _setting(config, "max_position_embeddings", "max_seq_len") or USUAL_CONTEXT
    heads = _setting(config, "num_attention_heads") or 1
    head_size = _setting(config, "head_dim") or width // heads
    cached_heads = _setting(config, "num_key_value_heads") or heads
    starts = (getattr(config, setting, None) for setting in ("bos_token_id", "eos_token_id"))
    return Anatomy(
        blocks=name,
        mlp_output=mlp_output,
        layers=len(blocks),
        residual_size=width,
        mlp_size=mlp_size,
        token_count=config.vocab_size,
        is_gated=is_gated,
        context_length=context,
        window=min(context, _setting(config, *WINDOW_SETTINGS) or context),
        cached_per_token=2 * len(blocks) * cached_heads * head_size,
        configured_start=next((at for at in starts if at in range(config.vocab_size)), None),
        parameters=sum(parameter.numel() for parameter in model.parameters()),
    )


def auto_class_of(kind: str) -> str:
    """The class of transformers that loads this model_type with its head, or nothing."""
    from transformers.models.auto import modeling_auto

    if kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return "AutoModelForCausalLM"
    reads_images = kind in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    return "AutoModelForImageTextToText" if reads_images else ""


def _require_decoder(kind: str, has_encoder: bool) -> None:
    from transformers.models.auto import modeling_auto

    if kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not has_encoder:
        raise UnsupportedError(
            f"is an encoder ({kind}), and this command takes a decoder. "
            "`topicscope attention` takes encoders."
        )
    if has_encoder or not auto_class_of(kind):
        raise UnsupportedError(
            f"has the unsupported architecture {kind!r}. This command takes the decoders that "
            "transformers itself implements, and never runs a model's own code."
        )


def _skeleton(config: Config) -> Any:
    """The model with no memory behind its weights."""
    import transformers

    transformers.logging.set_verbosity_error()
    _require_decoder(config["model_type"], bool(config.get("is_encoder_decoder")))
    try:
        with TemporaryDirectory() as folder:
            Path(folder, "config.json").write_text(json.dumps(config), encoding="utf-8")
            settings = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        auto_class = getattr(transformers, auto_class_of(config["model_type"]))
        with torch.device("meta"):
            return auto_class.from_config(settings, trust_remote_code=False)
    except ImportError as error:
        raise UnsupportedError(f"needs another package: {first_line(error)}") from error
    except Exception as error:  # Each family checks its settings in its own way.
        cause = first_line(error.__cause__ or error)
        raise UnsupportedError(f"has a config.json that transformers rejects: {cause}") from error


def _blocks(body: nn.Module, config: Any) -> tuple[str, list[nn.Module]]:
    """The largest list of layers that belongs to the text model, and not to a vision tower."""
    lists = [
        (f"{prefix}.{name}".lstrip("."), list(child))
        for prefix, owner in body.named_modules()
        if getattr(owner, "config", None) is config
        for name, child in owner.named_children()
        if isinstance(child, nn.ModuleList)
    ]
    return max(lists, key=lambda found: len(nn.ModuleList(found[1]).state_dict()), default=("", []))


def _mlp(block: nn.Module, width: int) -> tuple[str, int, bool] | None:
    """(the name of its output projection, its neurons, whether it is gated)."""
    sizes = {
        name: size
        for name, module in block.named_modules()
        if (size := linear_sizes(module)) and not NOT_MLP.search(name)
    }
    outputs = [name for name, (_, outputs) in sizes.items() if outputs == width]
    if not outputs:
        return None
    # In an MLP as wide as the residual stream, the input projections qualify too, and come first.
    name = outputs[-1]
    neurons = sizes.pop(name)[0]
    read = sum(outputs for inputs, outputs in sizes.values() if inputs == width)
    return (name, neurons, read > neurons) if read in (neurons, 2 * neurons) else None


def _setting(config: Any, *names: str) -> int:
    """The first of these that is one positive whole number for all layers, or 0."""
    values = []
    for name in names:
        with suppress(AttributeError, RuntimeError):  # The latter where it differs by layer.
            values.append(getattr(config, name))
    return next((value for value in values if isinstance(value, int) and value > 0), 0)
