"""A sparse autoencoder's features, which stand in for the neurons of one layer."""

import hashlib
import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from topicscope.ingest.models.autoencoders import OTHER_WRITE, Description, Hook
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.directions import Directions, fit_to_model, read_directions
from topicscope.ingest.models.linear import FastLinear
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables.models import Model

log = logging.getLogger("topicscope")

ARCHITECTURES = ("standard", "topk", "jumprelu")
# SAELens folds the second into the weights when it has trained them.
NORMALIZATIONS = ("none", "expected_average_only_in", "constant_norm_rescale", "layer_norm")
POOR_FIT = 0.5


@dataclass(frozen=True)
class Encoder:
    """How activations are cut, and the input prepared, as SAELens and sparsify have it."""

    top_k: int | None
    is_grouped: bool  # It keeps the highest of each of top_k groups.
    subtracts_bias: bool
    is_centered: bool  # TransformerLens can take the mean out of the residual stream.
    normalization: str
    scales_by_decoder: bool


@dataclass(frozen=True)
class Features:
    directions: Directions
    hook: Hook
    folder: Path
    encoder: Encoder
    weights: dict[str, Tensor]  # float32 w_enc and w_dec [features, width], b_enc, b_dec, threshold

    def __len__(self) -> int:
        return len(self.directions.matrix)

    def as_model(self, model: Model) -> Model:
        """The warehouse has them as a model of their own, so that none is taken for a neuron."""
        identity = fingerprint(model.weights_hash, model.setup_hash, self._digest)
        return replace(
            model,
            name=f"{model.name}+{self.folder.name}",
            source=f"{model.source}+{self.folder}",
            mlp_size=len(self),
            weights_hash=identity,
            fingerprint=identity,
        )

    def encode(self, x: Tensor) -> Tensor:
        """[rows, width] at the hook -> [rows, features]"""
        encoder, weights = self.encoder, self._on(x.device)
        x = self._prepared(x) - weights["b_dec"] * encoder.subtracts_bias
        values = FastLinear(weights["w_enc"], weights["b_enc"], keeps_copies=False)(x)
        if encoder.scales_by_decoder:
            values *= weights["w_dec"].norm(dim=1)
        values.masked_fill_(values <= weights["threshold"].clamp(min=0), 0)
        if encoder.top_k is None:
            return values
        groups = values.unflatten(1, (encoder.top_k if encoder.is_grouped else 1, -1))
        kept = groups.topk(1 if encoder.is_grouped else encoder.top_k, sorted=False)
        return torch.zeros_like(groups).scatter_(2, kept.indices, kept.values).flatten(1)

    def fit(self, x: Tensor) -> float:
        """The share of the variance of these inputs that the autoencoder reconstructs."""
        weights, target = self._on(x.device), self._prepared(x)
        rows = weights["w_dec"]
        rows = functional.normalize(rows) if self.encoder.scales_by_decoder else rows
        error = self.encode(x) @ rows + weights["b_dec"] - target
        return 1 - (error.square().sum() / (target - target.mean(dim=0)).square().sum()).item()

    def _prepared(self, x: Tensor) -> Tensor:
        encoder = self.encoder
        if encoder.is_centered or encoder.normalization == "layer_norm":
            x = x - x.mean(dim=1, keepdim=True)
        if encoder.normalization == "layer_norm":
            return x / (x.std(dim=1, keepdim=True) + 1e-5)
        is_rescaled = encoder.normalization == "constant_norm_rescale"
        return functional.normalize(x) * x.shape[1] ** 0.5 if is_rescaled else x

    def _on(self, device: torch.device) -> dict[str, Tensor]:
        return {name: tensor.to(device) for name, tensor in self.weights.items()}

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(repr((self.hook, self.encoder)).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].numpy().data)
        return digest.hexdigest()


def open_features(source: Any, checkpoint: Checkpoint) -> Features:
    """From a SAELens or sparsify folder. Refuses an encoder that would be computed wrongly."""
    directions = fit_to_model(read_directions(source, checkpoint.residual_size), checkpoint)
    autoencoder, hook, tensors = directions.autoencoder, directions.hook, directions.tensors
    if autoencoder is None or not {"w_enc", "encoder.weight"} & tensors.keys():
        raise _refusal("The directions have no encoder, so nothing says where they fire")
    if hook is None:
        raise _refusal(
            f"Nothing says what {autoencoder.weights} reads: its cfg.json has no hook_name, and "
            "its folder is not named after a module, such as layers.7"
        )
    if hook.site == OTHER_WRITE:
        raise _refusal(f"Features of {autoencoder.hook_name} cannot be read")
    encoder = _encoder(autoencoder, checkpoint)
    folder = autoencoder.weights.absolute().parent
    weights = _weights(autoencoder, tensors, *directions.matrix.shape)
    count = len(directions.matrix)
    if encoder.top_k and (encoder.top_k > count or (encoder.is_grouped and count % encoder.top_k)):
        raise TopicscopeError(f"The k of {folder}, {encoder.top_k}, does not fit its features.")
    return Features(replace(directions, tensors={}), hook, folder, encoder, weights)


def report_fit(fit: float) -> None:
    if fit >= POOR_FIT:
        log.info("The autoencoder reconstructs %.0f%% of the variance of its input.", 100 * fit)
    else:
        log.warning(
            "The autoencoder reconstructs only %.0f%% of the variance of its input, so its "
            "features may mean little. Was it trained on another model, hook or scale?",
            100 * max(fit, 0),
        )


def _encoder(autoencoder: Description, checkpoint: Checkpoint) -> Encoder:
    settings = autoencoder.settings
    kind = "transcoder" if settings.get("transcode") else settings.get("architecture", "standard")
    function = settings.get("activation_fn_str") or settings.get("activation_fn") or "relu"
    normalization = settings.get("normalize_activations")
    normalization = normalization if isinstance(normalization, str) else "none"
    for value, known in (
        (kind, ARCHITECTURES),
        (function, ("relu", "topk")),
        (normalization, NORMALIZATIONS),
    ):
        if value not in known:
            raise _refusal(f"The encoder of {autoencoder.weights} is of a kind not read: {value}")
    top_k = settings.get("k") or (settings.get("activation_fn_kwargs") or {}).get("k")
    # The first versions of SAELens, which wrote hook_point, always centred it.
    loading = settings.get("model_from_pretrained_kwargs") or {}
    is_centered = loading.get("center_writing_weights", "hook_point" in settings)
    return Encoder(
        top_k=None if kind == "jumprelu" else top_k,
        is_grouped=settings.get("activation") == "groupmax",
        subtracts_bias=settings.get("apply_b_dec_to_input", True),
        is_centered=is_centered and Decoder(checkpoint, CPU).head.norm.is_centered,
        normalization=normalization,
        scales_by_decoder=bool(settings.get("rescale_acts_by_decoder_norm")),
    )


def _weights(
    autoencoder: Description, tensors: dict[str, Any], count: int, width: int
) -> dict[str, Tensor]:
    found = {name: torch.as_tensor(tensor).float() for name, tensor in tensors.items()}
    if "log_threshold" in found:
        found["threshold"] = found["log_threshold"].exp()
    parts = {
        "w_enc": (
            found["w_enc"].T if "w_enc" in found else found["encoder.weight"],
            (count, width),
        ),
        "w_dec": (found["w_dec"], (count, width)),
        "b_enc": (found.get("b_enc", found.get("encoder.bias")), (count,)),
        "b_dec": (found.get("b_dec"), (width,)),
        "threshold": (found.get("threshold", torch.zeros(count)), (count,)),
    }
    weights = {}
    for name, (tensor, shape) in parts.items():
        if tensor is None or tensor.shape != shape or tensor.isnan().any():
            raise TopicscopeError(
                f"{autoencoder.weights} has no {name} of numbers in the shape {list(shape)}."
            )
        weights[name] = tensor.contiguous()
    return weights


def _refusal(cause: str) -> TopicscopeError:
    return TopicscopeError(f"{cause}. `topicscope mine --directions` says what they write.")
