"""A sparse autoencoder's features, as one layer's neurons. SAELens or sparsify encodes them."""

import hashlib
import logging
import threading
import warnings
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from topicscope.ingest.models import directions as files
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.directions import Directions, Hook, fit_to_model, read_directions
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables.models import Model

log = logging.getLogger("topicscope")

POOR_FIT = 0.5
_scaling = threading.Lock()  # SAELens keeps the scale of its latest input on the autoencoder.


@dataclass(frozen=True)
class Features:
    directions: Directions  # What one unit of each adds, but for any scaling by the input.
    hook: Hook
    folder: Path
    digest: str
    coder: Any  # SAELens's SAE or sparsify's SparseCoder, in float32.
    is_centered: bool  # TransformerLens can take the mean out of the residual stream.

    def __len__(self) -> int:
        return len(self.directions.matrix)

    def as_model(self, model: Model) -> Model:
        """The warehouse has them as a model of their own, so that none is taken for a neuron."""
        key = fingerprint(model.weights_hash, model.setup_hash, self.digest)
        model = replace(model, mlp_size=len(self), weights_hash=key, fingerprint=key)
        name, source = f"{model.name}+{self.folder.name}", f"{model.source}+{self.folder}"
        return replace(model, name=name, source=source)

    def encode(self, x: Tensor) -> Tensor:
        """[rows, width] at the hook -> [rows, features]. Gradients pass."""
        with self._ready_for(x):
            return _dense(self.coder.encode(self._input(x)))

    def decode_change(self, x: Tensor, change: Tensor) -> Tensor:
        """[rows, width]: what this change of the features of x adds at the hook."""
        return self._decode(x, change) - self._decode(x, change.new_zeros(1, len(self)))

    def fit(self, x: Tensor) -> float:
        """The share of the variance of these inputs that the autoencoder reconstructs."""
        target = self._input(x)
        error = self._decode(x, self.encode(x)) - target
        return 1 - (error.square().sum() / (target - target.mean(dim=0)).square().sum()).item()

    def _decode(self, x: Tensor, values: Tensor) -> Tensor:
        with self._ready_for(x):
            if not hasattr(self.coder, "process_sae_in"):  # sparsify decodes only a top k.
                return values @ self.coder.W_dec + self.coder.b_dec
            self.coder.process_sae_in(self._input(x))  # Notes the scale that decode undoes.
            return self.coder.decode(values)

    def _input(self, x: Tensor) -> Tensor:
        x = x.float()
        return x - x.mean(dim=1, keepdim=True) if self.is_centered else x

    def _ready_for(self, x: Tensor) -> AbstractContextManager[Any]:
        if self.coder.W_dec.device != x.device:
            with torch.inference_mode(False):
                self.coder.to(x.device)
        is_scaled = getattr(self.coder.cfg, "normalize_activations", "none") != "none"
        return _scaling if is_scaled else nullcontext()


@torch.inference_mode(False)
def open_features(source: Any, checkpoint: Checkpoint) -> Features:
    """From a folder of SAELens, sparsify or Gemma Scope. Refuses one that we would feed wrongly."""
    directions = read_directions(source, checkpoint.residual_size)
    (weights, hook), settings = _require_readable(directions), directions.settings
    trial = torch.randn(8, checkpoint.residual_size, generator=torch.Generator().manual_seed(0))
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(None):  # Both talk.
            coder = _load(weights, settings).float().requires_grad_(False)
        values = _dense(coder.encode(trial * torch.logspace(-1, 3, 8)[:, None]))
    except ImportError as error:
        remedy = 'In the checkout, run: pip install ".[autoencoders]"'
        raise TopicscopeError(f"Cannot open autoencoders: {first_line(error)}. {remedy}") from error
    except Exception as error:  # Each library raises its own.
        cause = str(error) if isinstance(error, TopicscopeError) else repr(error)[:300]
        raise _refusal(f"Cannot load {weights}: {cause}") from error
    if any(each.isnan().any() for each in coder.parameters()):
        raise TopicscopeError(f"{weights} holds NaN.")
    directions = replace(directions, matrix=coder.W_dec.numpy(), is_signed=bool(values.min() < 0))
    directions = fit_to_model(directions, checkpoint)
    with weights.open("rb") as file:
        parts = hashlib.file_digest(file, "sha256").hexdigest(), directions.digest, settings
    # The first versions of SAELens, which wrote hook_point, always centred their input.
    is_old = weights.name == files.SAELENS and "hook_point" in settings
    loading = settings.get("model_from_pretrained_kwargs") or {}
    is_centered = loading.get("center_writing_weights", is_old)
    is_centered = is_centered and Decoder(checkpoint, CPU).head.norm.is_centered
    return Features(directions, hook, weights.parent, fingerprint(*parts), coder, is_centered)


def report_fit(fit: float) -> None:
    share = f"{max(fit, 0):.0%} of the variance of its input"
    if fit >= POOR_FIT:
        log.info("The autoencoder reconstructs %s.", share)
    else:
        doubt = "Its features may mean little. Was it trained on another model, hook or scale?"
        log.warning("The autoencoder reconstructs only %s. %s", share, doubt)


def _require_readable(directions: Directions) -> tuple[Path, Hook]:
    weights, hook, settings = directions.weights, directions.hook, directions.settings
    if weights is None or weights.name not in files.WEIGHT_FILES:
        raise _refusal("The directions have no encoder of SAELens, sparsify or Gemma Scope")
    kind = f"{settings.get('architecture')} {settings.get('type')}"
    if "transcoder" in kind or settings.get("transcode") or settings.get("skip_connection"):
        raise _refusal(f"{weights} is a transcoder, and only autoencoders are read")
    if "temporal" in kind:
        raise _refusal(f"{weights} reads whole texts, and only encoders of one token are taken")
    if hook is None:
        raise _refusal(
            f"Nothing says what {weights} reads. Keep the folder names that it came with, or "
            'give a cfg.json beside it a line such as "hook_name": "blocks.7.hook_resid_post"'
        )
    if hook.site == files.OTHER_WRITE:
        raise _refusal(
            f"{weights} was not trained on a block's input or output, or an MLP's output"
        )
    return weights, hook


def _load(weights: Path, settings: dict[str, Any]) -> Any:
    """Imports are here because they take seconds, and are optional."""
    if weights.name == files.SPARSIFY and not settings.get("signed"):
        from sparsify import SparseCoder

        return SparseCoder.load_from_disk(weights.parent)
    from sae_lens import SAE

    if weights.name != files.SAELENS:
        return SAE.load_from_disk(weights, converter=lambda *_, **__: _convert(weights, settings))
    coder = SAE.load_from_disk(weights.parent, dtype="float32")
    if coder.cfg.normalize_activations in ("expected_average_only_in", "covariance_whitening"):
        scale = files.read_json(weights.with_name("activation_scaler.json")).get("scaling_factor")
        if not scale:
            raise TopicscopeError(
                f"it was trained on scaled input ({coder.cfg.normalize_activations}), and "
                "its folder lacks the scale. Save it with the scale folded in: for a published "
                "one, SAE.from_pretrained(...).save_model(FOLDER)"
            )
        coder.fold_activation_norm_scaling_factor(scale)
    if getattr(coder.cfg, "rescale_acts_by_decoder_norm", False):
        coder.fold_W_dec_norm()  # So that W_dec is what a unit of each feature adds.
    return coder


def _convert(weights: Path, settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """For SAELens, which takes Gemma Scope only from the hub. sparsify now ignores `signed`."""
    found = files.read_matrices(weights)
    tensors = {name.replace("w_", "W_"): torch.as_tensor(each) for name, each in found.items()}
    config = dict(zip(("d_sae", "d_in"), tensors["W_dec"].shape, strict=True))
    if weights.name != files.SPARSIFY:
        return config | {"architecture": "jumprelu", "apply_b_dec_to_input": False}, tensors
    tensors |= {"W_enc": tensors.pop("encoder.weight").T, "b_enc": tensors.pop("encoder.bias")}
    return config | {"architecture": "abstopk", "k": settings["k"]}, tensors


def _dense(found: Any) -> Tensor:
    """sparsify gives a top k. Its gradient would pass through any zeros there, but for the relu."""
    if isinstance(found, Tensor):
        return found
    return torch.zeros_like(found.pre_acts).scatter_(1, found.top_indices, found.top_acts.relu())


def _refusal(cause: str) -> TopicscopeError:
    return TopicscopeError(f"{cause}. `topicscope mine --directions` says what its features write.")
