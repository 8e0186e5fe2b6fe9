"""Votes for residual neurons: each token backs the highest dimensions at each block's output."""

import itertools
from functools import partial

import numpy as np
import torch

from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, in_batches
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.tokens import Passages, cut

# Longer documents are read in pieces of this many tokens, or of the model's context if shorter.
PIECE_TOKENS = 1024
CPU_BATCH_TOKENS = 1024
ACCELERATOR_BATCH_TOKENS = 32_768


@torch.inference_mode()
def count_votes(
    decoder: Decoder, documents: Passages, opening: list[int], votes_per_token: int
) -> np.ndarray:
    """[layers, residual_size], from each document's token ids."""
    layers, width = decoder.anatomy.layers, decoder.anatomy.residual_size
    length = min(decoder.anatomy.context_length, PIECE_TOKENS) - len(opening)
    pieces = [piece for ids in documents for piece in cut(ids, length)]
    size = CPU_BATCH_TOKENS if decoder.device.type == "cpu" else ACCELERATOR_BATCH_TOKENS

    def read(batch: Passages, rows: slice) -> np.ndarray:
        forward, votes = ForwardPass(decoder, batch[rows], opening), []
        for layer in range(layers):
            forward.run_block(layer, slice(0))
            chosen = forward.block_outputs().topk(min(votes_per_token, width), sorted=False).indices
            votes.append(chosen.flatten().bincount(minlength=width))
        return torch.stack(votes).cpu().numpy()

    total = np.zeros((layers, width), np.int64)
    starts = itertools.accumulate(map(len, pieces), initial=0)
    for _, group in itertools.groupby(zip(pieces, starts, strict=False), lambda at: at[1] // size):
        batch = [piece for piece, _ in group]
        with device_lock(decoder.device):
            total += sum(in_batches(partial(read, batch), len(batch), len(batch)))
    return total
