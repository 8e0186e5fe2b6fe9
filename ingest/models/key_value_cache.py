"""The keys and values that a decoder keeps while it writes."""

from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from topicscope.solve.attending import mix_values, score_keys


class Offers:
    """Notes the keys and values that `attend_to_rounded` could take, and attends to none."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []

    def __call__(self, _: Tensor, key: Tensor, value: Tensor, __: float, cap: float | None) -> None:
        if cap is None:
            self.tensors += key, value


def with_room(layer: Any, length: int, offers: Offers) -> Any:
    """One layer of a cache, in bfloat16 if its keys and values were offered."""
    if type(layer) is not DynamicLayer or not layer.is_initialized:
        return layer
    is_offered = {id(layer.keys), id(layer.values)} <= set(map(id, offers.tensors))
    return _ReservedLayer(layer, length, is_offered)


def attend_to_rounded(query: Tensor, key: Any, value: Any, scaling: float, _: object) -> Any:
    """For one new token and the keys and values of a rounded layer. None for any others."""
    if not hasattr(key, "room"):
        return None
    keys, values = (each.room.transpose(1, 2).view(torch.uint16).numpy() for each in (key, value))
    queries = (scaling * query[:, :, 0]).contiguous().numpy()
    shares = torch.from_numpy(score_keys(queries, keys, key.shape[2])).softmax(dim=2)
    return torch.from_numpy(mix_values(shares.numpy(), values))[:, None]


class _ReservedLayer(DynamicLayer):
    """One layer's keys and values, with room for all that follow. transformers' own is copied whole
    at every step, which takes as long as the step's products do.
    """

    def __init__(self, layer: Any, length: int, is_rounded: bool) -> None:
        self.__dict__.update(vars(layer))
        dtype = torch.bfloat16 if is_rounded else layer.values.dtype
        self._rooms = [
            each.new_empty(len(each), length, *each.shape[1::2], dtype=dtype).transpose(1, 2)
            for each in (layer.keys, layer.values)
        ]
        # Attention ignores what all keys share, which in Pythia is most of each.
        self._shared = layer.keys[:, :, :1].clone() if is_rounded else None
        self._filled = 0
        self.update(layer.keys, layer.values)

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        start, self._filled = self._filled, self._filled + keys.shape[2]
        keys = keys if self._shared is None else keys - self._shared
        for room, new in zip(self._rooms, (keys, values), strict=True):
            room[:, :, start : self._filled] = new
        filled: list[Any] = [room[:, :, : self._filled] for room in self._rooms]
        for part, room in zip(filled, self._rooms, strict=True) if self._shared is not None else ():
            part.room = room
        self.keys, self.values = filled
        return self.keys, self.values
