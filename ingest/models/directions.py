"""A matrix of residual-stream directions, and where in a model its files say that they lie."""

import hashlib
import json
import logging
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.readout import Write
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.neurons import MAX_NEURONS

log = logging.getLogger("topicscope")

SAELENS, SPARSIFY = "sae_weights.safetensors", "sae.safetensors"
WEIGHT_FILES = (SAELENS, SPARSIFY, "params.npz", "params.safetensors")  # The last: Gemma Scope.
BLOCK_INPUT, BLOCK_OUTPUT, MLP_OUTPUT = "block input", "block output", "MLP output"
MLP_WRITE, OTHER_WRITE = "MLP output after any norm and scale", "other"
# What follows the layer's number, in the name of a TransformerLens hook or a transformers module.
SITES = {
    BLOCK_INPUT: r"hook_resid_pre|hook_in",
    BLOCK_OUTPUT: r"hook_resid_post|hook_out|output|",
    MLP_OUTPUT: r"mlp(\.hook_out)?",  # The same as the next, unless a norm or scale follows.
    MLP_WRITE: r"hook_mlp_out|post_feedforward_layernorm(\.output)?",
    OTHER_WRITE: r"hook_resid_mid|hook_attn_out|attn(\.hook_out)?|attention|self_attn",
}
EMBEDDINGS = ("hook_embed", "embed_tokens", "embed_in", "wte")
HOOK_KEYS = ("hook_name_out", "hook_name", "hook_point", "hf_hook_point_out")


class Hook(NamedTuple):
    layer: int
    site: str

    def read(self, block_input: Tensor, mlp_output: Tensor, output: Tensor, write: Write) -> Tensor:
        """What is at the hook, from these values of its block."""
        if self.site == MLP_WRITE:
            return write.scale * write.mlp_norm(mlp_output)
        return {BLOCK_INPUT: block_input, MLP_OUTPUT: mlp_output, BLOCK_OUTPUT: output}[self.site]


@dataclass(frozen=True)
class Directions:
    matrix: np.ndarray  # float32 [directions, residual_size]
    hook: Hook | None = None  # Where they write, if the files say.
    weights: Path | None = None  # The file, if it is an autoencoder's.
    settings: dict[str, Any] = field(default_factory=dict)  # The autoencoder's.
    is_signed: bool = False  # Whether its encoder gives negative values too.

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.matrix.data).hexdigest()


def read_directions(source: Any, residual_size: int) -> Directions:
    """From a .safetensors, .npy or .npz file, an autoencoder's folder, or an array."""
    if not isinstance(source, str | os.PathLike):
        return Directions(_checked(source, "The directions", residual_size))
    path = _file_of(Path(source).expanduser()).absolute()
    matrices, subject = read_matrices(path), f"The directions in {path}"
    if "w_dec" in matrices:
        settings = _settings(path)
        hook = _hook(path, settings)
        return Directions(_checked(matrices["w_dec"], subject, residual_size), hook, path, settings)
    if len(matrices) != 1:
        names = ", ".join(matrices) or "nothing"
        raise TopicscopeError(
            f"{path} must hold one matrix, or one called W_dec. It holds: {names}."
        )
    return Directions(_checked(matrices.popitem()[1], subject, residual_size))


def fit_to_model(directions: Directions, checkpoint: Checkpoint) -> Directions:
    """Refuse another model's features, and take an MLP's through the norm that follows it."""
    hook = directions.hook
    if model := directions.settings.get("model_name"):
        _require_same_model(str(model), checkpoint)
    if hook and hook.layer >= checkpoint.layers:
        raise TopicscopeError(
            f"The autoencoder was trained on layer {hook.layer}, which {checkpoint.name} lacks."
        )
    if hook is None or hook.site != MLP_OUTPUT:
        return directions
    write = Decoder(checkpoint, CPU).writes[hook.layer]
    return replace(directions, matrix=write.direction(torch.tensor(directions.matrix)).numpy())


def read_matrices(path: Path) -> dict[str, Any]:
    """By their names in lower case."""
    try:
        found = load_file(path) if path.suffix == ".safetensors" else np.load(path)
        named = {"": found} if isinstance(found, np.ndarray) else found
        return {name.lower(): matrix for name, matrix in named.items()}
    except Exception as error:  # safetensors, NumPy and zipfile each raise their own.
        cause = f"{path} is no safetensors or NumPy file of numbers"
        raise TopicscopeError(f"{cause}: {first_line(error)}") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise TopicscopeError(f"Cannot read {path}: {first_line(error)}") from error


def _file_of(path: Path) -> Path:
    for file in (path, *(path / name for name in WEIGHT_FILES)):
        if file.is_file():
            return file
    if not path.is_dir():
        raise TopicscopeError(f"There is no file {path}.")
    inside = min(path.glob("*/sae*.safetensors"), default=None)
    remedy = f" Name one of the folders in it, such as {inside.parent}." if inside else ""
    raise TopicscopeError(f"{path} has none of {', '.join(WEIGHT_FILES)}.{remedy}")


def _settings(weights: Path) -> dict[str, Any]:
    """cfg.json, over what sparsify and Gemma Scope keep in config.json and in folders' names."""
    found: dict[str, Any] = {}
    if weights.name == SPARSIFY:
        folder = weights.parents[1 if re.fullmatch(r"seed\d+", weights.parent.name) else 0]
        run = read_json(folder.parent / "config.json")
        found = {"type": "transcoder"} if run.get("transcode") else {}
        if (
            re.fullmatch(r"(\w+\.)*(h|layers)\.\d+(\.\w+)*", folder.name)
            or folder.name in EMBEDDINGS
        ):
            found |= {"model_name": run.get("model"), "hook_point": folder.name}
    elif weights.stem == "params":
        found = read_json(weights.with_name("config.json")) | {"model_name": None}
        name = r"gemma-scope-[\w-]+-(res|mlp|transcoders)\b.*/layer_(\d+)/"
        if place := re.search(name, weights.as_posix()):
            site = "hook_resid_post" if place[1] == "res" else "hook_mlp_out"
            found |= {"hook_point": f"blocks.{place[2]}.{site}", "type": place[1]}
    settings = read_json(weights.with_name("cfg.json"))
    return found | settings | (settings.get("metadata") or {})


def _hook(weights: Path, settings: dict[str, Any]) -> Hook | None:
    name = next((str(settings[key]) for key in HOOK_KEYS if settings.get(key)), None)
    if name is None:
        return None
    if name.endswith(EMBEDDINGS):
        return Hook(0, OTHER_WRITE)
    found = re.search(r"\.(\d+)(?:\.(.*))?$", name)
    for site, names in SITES.items():
        if found and re.fullmatch(names, found[2] or ""):
            return Hook(int(found[1]), site)
    raise TopicscopeError(
        f"The autoencoder {weights} was trained on {name}, so its features are no directions of "
        "the residual stream. Give one trained on that, or on the output of an MLP or of attention."
    )


def _require_same_model(model: str, checkpoint: Checkpoint) -> None:
    """By name, which is all that the files hold. A folder's name may be anything."""
    theirs = _plain(model)
    if theirs in map(_plain, (checkpoint.source, checkpoint.config.get("_name_or_path", ""))):
        return
    family = _plain(checkpoint.config["model_type"]).replace("gptneox", "pythia")
    if checkpoint.revision or family.removesuffix("text") not in theirs:
        raise TopicscopeError(
            f"The autoencoder was trained on {model}, not on {checkpoint.name}. If those are one "
            "model, correct the name in its JSON settings."
        )
    log.warning("The autoencoder was trained on %s. Taking %s for that.", model, checkpoint.name)


def _plain(model: str) -> str:
    """A name without its owner, revision and punctuation. TransformerLens has gpt2-small."""
    name = re.split(r"[/\\]", model.partition("@")[0].rstrip("/"))[-1].lower()
    return re.sub(r"[\W_]", "", name).replace("gpt2small", "gpt2")


def _checked(source: Any, subject: str, residual_size: int) -> np.ndarray:
    values = source.detach().float().cpu() if hasattr(source, "detach") else source
    try:
        matrix = np.ascontiguousarray(np.atleast_2d(np.asarray(values)), np.float32)
    except (TypeError, ValueError) as error:
        raise TopicscopeError(f"{subject} are not a matrix of numbers.") from error
    if matrix.ndim != 2 or matrix.shape[1] != residual_size:
        raise TopicscopeError(
            f"{subject} have the shape {list(matrix.shape)}, but each row must be as wide as the "
            f"model's residual stream: {residual_size}."
        )
    if not 0 < (rows := len(matrix)) <= MAX_NEURONS:
        raise TopicscopeError(f"{subject} must have 1 to {MAX_NEURONS:,} rows, not {rows:,}.")
    if not np.isfinite(matrix).all():
        raise TopicscopeError(f"{subject} hold NaN or infinite values.")
    return matrix
