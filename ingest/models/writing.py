"""Letting a decoder write text."""

import itertools
import threading
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.models.blockwise import attending
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.int8 import has_fast_int8, in_int8
from topicscope.ingest.models.key_value_cache import Offers, attend_to_rounded, with_room
from topicscope.ingest.models.linear import StandIns, standing_in
from topicscope.ingest.models.readout import CACHED_ROWS, token_losses
from topicscope.ingest.models.tokens import Passages
from topicscope.warehouse.errors import TopicscopeError

DRAW_BLOCK = 256  # A block of tokens is drawn, and then one of them: long running sums are slow.
# Rounding may move predictions by this many nats, on passages of this length.
LARGEST_DIVERGENCE, CHECKED_TOKENS = 0.05, 16

_rounding = threading.Lock()

# (the number of the step, [prompts, vocabulary] logits, which it may overwrite) -> [prompts] tokens
Choose = Callable[[int, Tensor], Tensor]


@torch.inference_mode()
def write(
    decoder: Decoder, prompts: Passages, count: int, choose: Choose, rounded: StandIns | None = None
) -> np.ndarray:
    """[prompts, count] more tokens, for prompts of one length that include their opening.

    With `rounded` layers, keys and values are rounded too.
    """
    device = decoder.device
    token_ids, cache, written = torch.tensor(prompts, device=device), None, []
    length, offers = token_ids.shape[1] + count, Offers()
    with standing_in(rounded):
        for step in range(count):
            with attending((offers if cache is None else attend_to_rounded) if rounded else None):
                result = decoder.model.base_model(input_ids=token_ids, cache=cache, use_cache=True)
            written.append(choose(step, decoder.head.logits(result.last_hidden_state[:, -1])))
            cache, newest = result.get("cache"), written[-1][:, None].to(device)
            # A model that returns no cache reads the whole passage again.
            token_ids = torch.cat([token_ids, newest], dim=1) if cache is None else newest
            if step == 0 and hasattr(cache, "layers"):
                cache.layers = [with_room(layer, length, offers) for layer in cache.layers]
            offers.tensors.clear()
    return torch.stack(written, dim=1).cpu().numpy()


@torch.inference_mode()
def rounded_layers(decoder: Decoder) -> StandIns:
    """Its linear layers in int8. There are none off the CPU, or if they would change it much."""
    with _rounding:
        if decoder.rounded is None:
            decoder.rounded = {}
            if decoder.device.type == "cpu" and has_fast_int8():
                passages = decoder.tokens.ordinary_passages
                text = torch.tensor([*itertools.chain(*passages)] or [0])
                length = min(CHECKED_TOKENS, decoder.anatomy.context_length - 1)
                rows = np.resize(text, (max(len(text) // length, 1), length)).tolist()
                token_ids = decoder.padded(rows)[0]
                layers, outputs = in_int8(decoder, token_ids)
                if divergence(decoder, layers, token_ids, outputs) <= LARGEST_DIVERGENCE:
                    decoder.rounded = layers
        return decoder.rounded


def divergence(decoder: Decoder, rounded: StandIns, token_ids: Tensor, outputs: Tensor) -> float:
    """The mean KL divergence of rounded predictions, in nats. `outputs` are the exact ones."""
    head, found = decoder.head.linear, []
    with standing_in({head: head.uncopied}):
        exact = decoder.head.logits(outputs[:, :-1]).log_softmax(dim=2)

    def follow(step: int, logits: Tensor) -> Tensor:
        found.append((exact[:, step].exp() * (exact[:, step] - logits.log_softmax(dim=1))).sum(1))
        return token_ids[:, step + 1]

    write(decoder, token_ids[:, :1].tolist(), exact.shape[1], follow, rounded)
    return torch.cat(found).mean().item()


def write_passages(
    decoder: Decoder,
    opening: Sequence[int],
    beginnings: Passages,
    uniforms: np.ndarray,
    temperature: float,
    *,
    losses: list[Tensor] | None = None,
) -> np.ndarray:
    """[passages, length] tokens after the opening. Special tokens are never drawn.

    Each passage starts with its beginning, and each further token is drawn by its number in
    `uniforms`. Without an opening, every beginning needs a token.

    It writes with `rounded_layers`, unless it is to add to `losses` the [passages] loss of each
    token after the shortest beginning.
    """
    given = np.full(uniforms.shape, -1)
    for row, beginning in zip(given, beginnings, strict=True):
        row[: len(beginning)] = beginning[: len(row)]
    shared = min(min(map(len, beginnings)), len(given[0]) - 1)
    forced = torch.tensor(given[:, shared:], device=decoder.device)
    draws = 1 - torch.tensor(uniforms[:, shared:], dtype=torch.float32, device=decoder.device)
    banned = torch.tensor(decoder.tokens.unwritable, dtype=torch.long, device=decoder.device)

    def draw(logits: Tensor, uniforms: Tensor) -> Tensor:
        rows, tokens = logits.shape
        scores = logits.new_empty(rows, tokens + -tokens % DRAW_BLOCK, dtype=torch.float32)
        torch.mul(logits.float(), 1 / temperature, out=scores[:, :tokens])
        scores[:, tokens:] = -1e30
        shares = scores.index_fill_(1, banned, -1e30).softmax(dim=1).view(rows, -1, DRAW_BLOCK)
        blocks, uniforms = _invert(shares.sum(dim=2), uniforms)
        places, _ = _invert(shares.take_along_dim(blocks[..., None], dim=1)[:, 0], uniforms)
        return (blocks * DRAW_BLOCK + places)[:, 0]

    def choose(step: int, logits: Tensor) -> Tensor:
        size = CACHED_ROWS if decoder.device.type == "cpu" else len(logits)
        drawn = torch.cat(list(map(draw, logits.split(size), draws[:, step, None].split(size))))
        chosen = torch.where(forced[:, step] >= 0, forced[:, step], drawn)
        if losses is not None:
            losses.append(token_losses(logits, chosen))
        return chosen

    prompts = [[*opening, *row] for row in given[:, :shared].tolist()]
    rounded = rounded_layers(decoder) if losses is None else None
    written = write(decoder, prompts, forced.shape[1], choose, rounded)
    return np.hstack([given[:, :shared], written])


def _invert(weights: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """(the place at which each row's share in (0, 1] is reached, the share of that place used)."""
    totals = weights.cumsum(dim=1)
    if not totals[:, -1].isfinite().all():
        raise TopicscopeError("The model's weights give logits that are not finite numbers.")
    targets = uniforms * totals[:, -1:]
    places = torch.searchsorted(totals, targets)
    unused = (totals.gather(1, places) - targets) / weights.gather(1, places)
    return places, (1 - unused).clamp(1e-7, 1)
