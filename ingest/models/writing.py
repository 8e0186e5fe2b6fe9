"""Letting a decoder write text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from topicscope.ingest.models.blockwise import attending
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.linear import has_fast_bfloat16
from topicscope.ingest.models.tokens import Passages
from topicscope.solve.attending import attend
from topicscope.warehouse.errors import TopicscopeError

DRAWN_AT_ONCE = 4  # Rows of logits that stay in the processor's cache together.

# (the number of the step, [prompts, vocabulary] logits, which it may overwrite) -> [prompts] tokens
Choose = Callable[[int, Tensor], Tensor]


@torch.inference_mode()
def write(
    decoder: Decoder,
    prompts: Passages,
    count: int,
    choose: Choose,
    *,
    is_exact: bool = True,
) -> np.ndarray:
    """[prompts, count] more tokens, for prompts of one length that include their opening.

    Text that need not be exact is computed in bfloat16, where that is quicker.
    """
    device = decoder.device
    token_ids, cache, written = torch.tensor(prompts, device=device), None, []
    length = token_ids.shape[1] + count
    is_rounded = not is_exact and rounds_quickly(device)
    has_kernel = is_rounded and device.type == "cpu" and decoder.layout == "packed"
    with torch.autocast(device.type, torch.bfloat16, is_rounded):
        for step in range(count):
            with attending(_attend if has_kernel else None):
                result = decoder.model.base_model(input_ids=token_ids, cache=cache, use_cache=True)
            written.append(choose(step, decoder.head.logits(result.last_hidden_state[:, -1])))
            cache, newest = result.get("cache"), written[-1][:, None].to(device)
            # A model that returns no cache reads the whole passage again.
            token_ids = torch.cat([token_ids, newest], dim=1) if cache is None else newest
            if step == 0 and hasattr(cache, "layers"):
                cache.layers = [_with_room(layer, length) for layer in cache.layers]
    return torch.stack(written, dim=1).cpu().numpy()


def write_passages(
    decoder: Decoder,
    opening: Sequence[int],
    beginnings: Passages,
    uniforms: np.ndarray,
    temperature: float,
    *,
    is_exact: bool = False,
) -> np.ndarray:
    """[passages, length] tokens after the opening. Special tokens are never drawn.

    Each passage starts with its beginning, and each further token is drawn by its number in
    `uniforms`. Without an opening, every beginning needs a token.
    """
    given = np.full(uniforms.shape, -1)
    for row, beginning in zip(given, beginnings, strict=True):
        row[: len(beginning)] = beginning[: len(row)]
    shared = min(min(map(len, beginnings)), len(given[0]) - 1)
    forced = torch.tensor(given[:, shared:], device=decoder.device)
    draws = 1 - torch.tensor(uniforms[:, shared:], dtype=torch.float32, device=decoder.device)
    banned = torch.tensor(decoder.tokens.unwritable, dtype=torch.long, device=decoder.device)

    def draw(logits: Tensor, uniforms: Tensor) -> Tensor:
        scores = logits.float().div_(temperature).index_fill_(1, banned, -1e30)
        totals = scores.softmax(dim=1).cumsum_(dim=1)
        if not totals[:, -1].isfinite().all():
            raise TopicscopeError("The model's weights give logits that are not finite numbers.")
        return torch.searchsorted(totals, uniforms * totals[:, -1:])[:, 0]

    def choose(step: int, logits: Tensor) -> Tensor:
        size = DRAWN_AT_ONCE if decoder.device.type == "cpu" else len(logits)
        drawn = torch.cat(list(map(draw, logits.split(size), draws[:, step, None].split(size))))
        return torch.where(forced[:, step] >= 0, forced[:, step], drawn)

    prompts = [[*opening, *row] for row in given[:, :shared].tolist()]
    written = write(decoder, prompts, forced.shape[1], choose, is_exact=is_exact)
    return np.hstack([given[:, :shared], written])


def rounds_quickly(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and has_fast_bfloat16()


def _attend(query: Tensor, key: Tensor, value: Tensor, scaling: float, cap: float | None) -> Any:
    """For one new token and the keys and values of a `_ReservedLayer`. None for any others."""
    rooms: list[Any] = [getattr(each, "room", None) for each in (key, value)]
    if cap is not None or any(each is None or each.dtype != torch.bfloat16 for each in rooms):
        return None
    keys, values = (each.view(torch.uint16).numpy() for each in rooms)
    queries = (scaling * query[:, :, 0].float()).contiguous().numpy()
    return torch.from_numpy(attend(queries, keys, values, key.shape[2]))[:, None]


def _with_room(layer: Any, length: int) -> Any:
    return (
        _ReservedLayer(layer, length)
        if type(layer) is DynamicLayer and layer.is_initialized
        else layer
    )


class _ReservedLayer(DynamicLayer):
    """One layer's keys and values, with room for all that follow. transformers' own is copied whole
    at every step, which takes as long as the step's products do.
    """

    def __init__(self, layer: DynamicLayer, length: int) -> None:
        self.__dict__.update(vars(layer))
        self._rooms = [
            layer.values.new_empty(*each.shape[:2], length, each.shape[3])
            for each in (layer.keys, layer.values)
        ]
        self._filled = 0
        self.update(layer.keys, layer.values)

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        start, self._filled = self._filled, self._filled + keys.shape[2]
        for room, new in zip(self._rooms, (keys, values), strict=True):
            room[:, :, start : self._filled] = new
        filled: list[Any] = [room[:, :, : self._filled] for room in self._rooms]
        for part, room in zip(filled, self._rooms, strict=True):
            part.room = room
        self.keys, self.values = filled
        return self.keys, self.values
