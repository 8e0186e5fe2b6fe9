"""A model kept loaded between questions, with what every question needs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.engine.progress import Advance
from topicscope.ingest.engine.ranges import Range, parse_range
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, pick_device, within_memory
from topicscope.ingest.models.edits import Edit, attention_outputs, blocks_of, editing
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.stored_models import open_mined_model, stored_model
from topicscope.ingest.models.tokens import Passages, tokens_of
from topicscope.warehouse.database import Database
from topicscope.warehouse.query.subjects import neuron_labels

T = TypeVar("T")

# Like `engine.progress.progress`, in whose place a page can pass its own.
Progress = Callable[[str, float], AbstractContextManager[Advance]]

PASSAGE_TOKENS = 64
PROMOTED_TOKENS = 5
# The spread of a neuron's logits is taken over about this many tokens.
SPREAD_TOKENS = 4_096


class Baseline(NamedTuple):
    """What neurons do on some text. Both are [layers, neurons]."""

    means: Tensor
    # The root mean square, plus the layer's median of it, so that silent neurons have a size too.
    sizes: Tensor


@dataclass(frozen=True, eq=False)
class Units:
    """Parts of one kind, which can be read and changed while the model runs whole."""

    noun: str
    layers: list[int]
    count: int  # In each of those layers. A head spans several of the values that an edit sees.
    editing: Callable[[Edit | None], AbstractContextManager[None]]


class Probe:
    """The first question loads the model. Threads may share a probe, and take turns."""

    noun = "neuron"

    def __init__(self, checkpoint: Checkpoint, device: str | None = None) -> None:
        self.checkpoint = checkpoint
        self.device = pick_device(device)
        self.layers, self.size = list(range(checkpoint.layers)), checkpoint.mlp_size
        self.tokens = tokens_of(checkpoint)
        self.longest = checkpoint.anatomy.context_length - len(self.tokens.start)
        self.passage_tokens = min(PASSAGE_TOKENS, self.longest)
        self._written_at = self._modification_times()
        self._lock = threading.Lock()
        self._kept: dict[Callable[..., Any], Any] = {}

    @property
    def is_stale(self) -> bool:
        """Whether the weight files have been written to since."""
        return self._modification_times() != self._written_at

    def _modification_times(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self.checkpoint.all_weight_files]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold it for one question: hooks on the model would reach another thread's text."""
        with self._lock, device_lock(self.device), within_memory():
            yield

    def once(self, compute: Callable[["Probe"], T]) -> T:
        """`compute(self)`, kept for as long as the model is."""
        if compute not in self._kept:
            self._kept[compute] = compute(self)
        return self._kept[compute]

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.checkpoint, self.device)

    def editing(self, edit: Edit | None) -> AbstractContextManager[None]:
        """Pass the neurons through `edit` until the block ends."""
        return editing(self.decoder.model, edit)

    @cached_property
    def neurons(self) -> Units:
        return Units(self.noun, self.layers, self.size, self.editing)

    @cached_property
    def heads(self) -> Units:
        modules, count = attention_outputs(model := self.decoder.model)
        return Units("head", list(modules), count, partial(editing, model, modules=modules))

    @cached_property
    def stream(self) -> Units:
        """The residual stream, as each block receives it."""
        blocks = dict(enumerate(blocks_of(model := self.decoder.model)))
        return Units("stream", list(blocks), 1, partial(editing, model, modules=blocks))

    @property
    def warnings(self) -> list[str]:
        """What every answer about this model must say."""
        return list(filter(None, [self.decoder.untrained_warning]))

    @property
    def ordinary_passages(self) -> Passages:
        return self.tokens.ordinary_passages

    @torch.no_grad()
    def activations(self, passages: Passages) -> tuple[Tensor, Tensor]:
        """(the [tokens] of all the passages, their [tokens, layers, neurons] activations).

        A passage's first token is left out unless it is alone. Some models treat it as they do
        the start token, with activations hundreds of times the usual.
        """
        is_kept = torch.tensor(
            [at > 0 or len(ids) == 1 for ids in passages for at in range(len(ids))]
        )
        token_ids = torch.tensor([token for ids in passages for token in ids])
        layers = [each.cpu()[is_kept] for each in self._read(ForwardPass(self.decoder, passages))]
        return token_ids[is_kept], torch.stack(layers, dim=1)

    def _read(self, forward: ForwardPass) -> Iterator[Tensor]:
        return map(forward.run_block, self.layers)

    def directions(self, layer: int, neurons: Any = slice(None)) -> Tensor:
        return self.decoder.directions(layer, neurons)

    def writes(self, token_weights: Tensor) -> Tensor:
        """[layers, neurons]: the weighted sum of the logits that each neuron adds directly.

        In standard deviations of that neuron's logits over the vocabulary.
        """
        tokens = token_weights.nonzero()[:, 0]
        rows = self.decoder.head.unembedding(tokens)
        target = _read_as(self, token_weights[tokens].to(self.device) @ rows)
        sums = torch.stack([self.directions(layer) @ target for layer in self.layers])
        return (sums / self.once(_logit_spreads)).nan_to_num(0, 0, 0).cpu()

    def promoted(self, layers: Tensor, neurons: Tensor, signs: Tensor) -> list[list[str]]:
        """The tokens whose logits each neuron raises most, when it moves the way of its sign."""
        found: list[list[str]] = []
        used = self.tokens.used
        for part in torch.arange(len(layers)).split(256) if len(layers) else ():
            rows = torch.stack(
                list(map(self.directions, layers[part].tolist(), neurons[part].tolist()))
            )
            logits = self.decoder.head.direct_logits(rows).cpu()[:, used] * signs[part, None]
            best = used[logits.topk(PROMOTED_TOKENS).indices.numpy()]
            found += [[self.tokens.texts[token].strip(" ") for token in row] for row in best]
        return found

    def chosen_layers(self, layers: Range | None) -> list[int]:
        last = self.checkpoint.layers - 1
        return list(parse_range("layers", range(last + 1) if layers is None else layers, high=last))

    def labels(self, database: Database, layers: Tensor, neurons: Tensor) -> pa.Array:
        """Each neuron's label, where the warehouse has one for this model."""
        places = list(zip(layers.tolist(), neurons.tolist(), strict=True))
        stored = stored_model(database, self.checkpoint)
        found = neuron_labels(database, stored.name, places) if stored else [None] * len(places)
        return pa.array(found, pa.string())

    def baseline(self, passages: Passages) -> Baseline:
        _, activations = self.activations(passages)
        means = activations.mean(dim=0)
        sizes = activations.square_().mean(dim=0).sqrt()
        return Baseline(means, sizes + sizes.median(dim=1, keepdim=True).values + 1e-6)


def open_probe(database: Database, model: str, device: str | None = None) -> Probe:
    """For a model in the warehouse. Refuses weights that have changed since."""
    return Probe(open_mined_model(database, model)[0], device)


def ordinary_baseline(probe: Probe) -> Baseline:
    return probe.baseline(probe.ordinary_passages)


def _logit_spreads(probe: Probe) -> Tensor:
    sample = probe.tokens.used[:: max(len(probe.tokens.used) // SPREAD_TOKENS, 1)]
    covariance = _read_as(probe, probe.decoder.head.unembedding(sample)).T.cov()
    layers = map(probe.directions, probe.layers)
    return torch.stack([((rows @ covariance) * rows).sum(dim=1).sqrt() for rows in layers])


def _read_as(probe: Probe, rows: Tensor) -> Tensor:
    """Rows of the unembedding as directions before the final norm, less its division."""
    norm = probe.decoder.head.norm
    return norm.center(rows * norm.gain)
