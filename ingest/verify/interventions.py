"""The two experiments of `verify`, for many neurons in one pass over a batch of text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.forward_pass import ForwardPass

REFERENCE_NEURONS = 512


class Batch(NamedTuple):
    """Passages of token ids. Tokens are numbered through all of them, from 0."""

    passages: Sequence[Sequence[int]]
    add_at: int | None  # The token at which neurons are added. None only reads the batch.


class Outcome(NamedTuple):
    """What a batch's experiments found, for neurons in order of layer."""

    peaks: np.ndarray  # [neurons, passages]: the highest activation
    peak_tokens: np.ndarray  # [neurons, passages]: the token that has it
    is_tested: np.ndarray  # [neurons]: False where it never rose above 0
    changes: np.ndarray  # [neurons, 2, residual_size]: add, then remove; 0 unless tested


class Layer(NamedTuple):
    neurons: Tensor
    output_weights: Tensor


def select_neurons(decoder: Decoder, neurons: Mapping[int, np.ndarray]) -> dict[int, Layer]:
    indices = {layer: torch.tensor(chosen) for layer, chosen in neurons.items()}
    return {
        layer: Layer(chosen.to(decoder.device), decoder.output_weights(layer, chosen))
        for layer, chosen in indices.items()
    }


@torch.inference_mode()
def run_experiments(decoder: Decoder, layers: Mapping[int, Layer], batch: Batch) -> Outcome:
    """Take each neuron's highest activation out where it occurs, and put it in at `add_at`."""
    forward = ForwardPass(decoder, batch.passages)
    lengths = [len(passage) for passage in batch.passages]
    found = []
    for layer in range(max(layers) + 1 if batch.add_at is None else decoder.checkpoint.layers):
        if layer not in layers:
            forward.run_block(layer, slice(0))
            continue
        peaks, tokens = _passage_peaks(forward.run_block(layer, layers[layer].neurons), lengths)
        activations, passages = peaks.max(dim=1)
        is_tested = (activations > 0) & (batch.add_at is not None)
        if batch.add_at is not None:
            remove_at = tokens.gather(1, passages[:, None])[is_tested]
            written = (activations[:, None] * layers[layer].output_weights)[is_tested]
            forward.branch(
                torch.cat([torch.full_like(remove_at, batch.add_at), remove_at], dim=1).flatten(),
                torch.stack([written, -written], dim=1).flatten(0, 1),
            )
        found.append((peaks, tokens, is_tested))
    peaks, tokens, is_tested = (torch.cat(parts).cpu() for parts in zip(*found, strict=True))
    changes = torch.zeros(len(peaks), 2, decoder.checkpoint.residual_size)
    changes[is_tested] = forward.output_changes().cpu().view(-1, *changes.shape[1:])
    return Outcome(peaks.numpy(), tokens.numpy(), is_tested.numpy(), changes.numpy())


def _passage_peaks(activations: Tensor, lengths: list[int]) -> tuple[Tensor, Tensor]:
    peaks = [passage.max(dim=0) for passage in activations.split(lengths)]
    starts = np.cumsum([0, *lengths[:-1]]).tolist()
    tokens = [start + peak.indices for start, peak in zip(starts, peaks, strict=True)]
    return torch.stack([peak.values for peak in peaks], dim=1), torch.stack(tokens, dim=1)


def word_vectors(decoder: Decoder, token_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """[words, residual_size]: the mean row of the unembedding over each word's tokens."""
    return torch.nn.functional.embedding_bag(
        torch.tensor(token_ids, dtype=torch.int64),
        decoder.head.unembedding().cpu(),
        torch.tensor(offsets[:-1]),
        mode="mean",
    ).numpy()


@torch.inference_mode()
def reference_changes(decoder: Decoder) -> np.ndarray:
    """What a fixed sample of neurons, from every layer, would hand straight to the unembedding."""
    checkpoint = decoder.checkpoint
    each = min(-(-REFERENCE_NEURONS // checkpoint.layers), checkpoint.mlp_size)
    neurons = torch.arange(each) * checkpoint.mlp_size // each
    rows = torch.cat([decoder.directions(layer, neurons) for layer in range(checkpoint.layers)])
    return (decoder.head.norm(rows) - decoder.head.norm(torch.zeros_like(rows[:1]))).cpu().numpy()
