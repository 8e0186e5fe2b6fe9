"""Reading a matrix of residual-stream directions: sparse-autoencoder features, steering vectors."""

import hashlib
import logging
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from topicscope.ingest.models.autoencoders import (
    MLP_OUTPUT,
    Description,
    Hook,
    describe_autoencoder,
    weights_in,
)
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import CPU
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.neurons import MAX_NEURONS

log = logging.getLogger("topicscope")

DECODER_KEY = "w_dec"  # In any case.


@dataclass(frozen=True)
class Directions:
    matrix: np.ndarray  # float32 [directions, residual_size]
    hook: Hook | None = None  # Where they were taken from, if the files say.
    autoencoder: Description | None = None
    tensors: dict[str, Any] = field(default_factory=dict)  # All in its file, by lower-case name.

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.matrix.data).hexdigest()


def read_directions(source: Any, residual_size: int) -> Directions:
    """From a .safetensors, .npy or .npz file, a SAELens or sparsify folder, or an array."""
    if not isinstance(source, str | os.PathLike):
        return Directions(_checked(source, "The directions", residual_size))
    path = Path(source).expanduser()
    path = weights_in(path) if path.is_dir() else path
    if not path.is_file():
        raise TopicscopeError(f"There is no file {path}.")
    try:
        matrices = {name.lower(): matrix for name, matrix in _read_matrices(path).items()}
    except Exception as error:  # safetensors, NumPy and zipfile each raise their own.
        raise TopicscopeError(
            f"{path} is no safetensors or NumPy file of numbers: {first_line(error)}"
        ) from error
    if DECODER_KEY not in matrices and len(matrices) != 1:
        raise TopicscopeError(
            f"{path} must hold one matrix, or one called W_dec. "
            f"It holds: {', '.join(matrices) or 'nothing'}."
        )
    matrix = matrices.get(DECODER_KEY, next(iter(matrices.values())))
    autoencoder = describe_autoencoder(path) if DECODER_KEY in matrices else None
    hook = autoencoder.hook if autoencoder else None
    checked = _checked(matrix, f"The directions in {path}", residual_size)
    return Directions(checked, hook, autoencoder, matrices)


def fit_to_model(directions: Directions, checkpoint: Checkpoint) -> Directions:
    """Refuse another model's features, and take an MLP's through the norm that follows it."""
    hook, autoencoder = directions.hook, directions.autoencoder
    if autoencoder and autoencoder.model:
        _require_same_model(autoencoder, autoencoder.model, checkpoint)
    if hook and hook.layer >= checkpoint.layers:
        raise TopicscopeError(
            f"The autoencoder was trained on layer {hook.layer}, which {checkpoint.name} lacks."
        )
    if hook is None or hook.site != MLP_OUTPUT:
        return directions
    write = Decoder(checkpoint, CPU).writes[hook.layer]
    return replace(directions, matrix=write.direction(torch.tensor(directions.matrix)).numpy())


def _require_same_model(autoencoder: Description, model: str, checkpoint: Checkpoint) -> None:
    """By name, which is all that the files hold. A folder's name may be anything."""
    theirs = _plain(model)
    if theirs in map(_plain, (checkpoint.source, checkpoint.config.get("_name_or_path", ""))):
        return
    family = _plain(checkpoint.config["model_type"]).replace("gptneox", "pythia")
    if checkpoint.revision or family.removesuffix("text") not in theirs:
        raise TopicscopeError(
            f"The autoencoder {autoencoder.weights} was trained on {model}, not on "
            f"{checkpoint.name}. If those are one model, correct the name in its JSON settings."
        )
    log.warning("The autoencoder was trained on %s. Taking %s for that.", model, checkpoint.name)


def _plain(model: str) -> str:
    """A name without its owner, revision and punctuation. TransformerLens has gpt2-small."""
    name = re.split(r"[/\\]", model.partition("@")[0].rstrip("/"))[-1].lower()
    return re.sub(r"[\W_]", "", name).replace("gpt2small", "gpt2")


def _read_matrices(path: Path) -> dict[str, Any]:
    if path.suffix == ".safetensors":
        from safetensors.torch import load_file  # NumPy has no bfloat16.

        return load_file(path)
    loaded = np.load(path, allow_pickle=False)
    return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)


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
    if not 0 < len(matrix) <= MAX_NEURONS:
        raise TopicscopeError(
            f"{subject} must have 1 to {MAX_NEURONS:,} rows, not {len(matrix):,}."
        )
    if not np.isfinite(matrix).all():
        raise TopicscopeError(f"{subject} hold NaN or infinite values.")
    return matrix
