"""Patching neurons and heads on one prompt: estimated for all at once, and measured for a few.

To patch a unit is to give it, at each of the prompt's positions, its value on the twin prompt, or
without a twin its usual value on plain English.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from topicscope.ingest.engine.progress import Advance
from topicscope.ingest.models.devices import in_batches
from topicscope.ingest.models.relevance import relevance_rules
from topicscope.ingest.probes.cases import Case, Outcome, run_prompt, span_of
from topicscope.ingest.probes.probe import Probe, Units

BATCH_TOKENS = 160

Site = tuple[Units, int]  # With a layer.
Values = dict[Site, Tensor]


class Group(NamedTuple):
    """Units that are patched together."""

    units: Units
    mask: Tensor  # [the model's layers, units.count]


class Unit(NamedTuple):
    units: Units
    layer: int
    number: int

    @property
    def site(self) -> Site:
        return self.units, self.layer

    def of(self, values: Tensor) -> Tensor:
        """Its own part of its site's [..., width] values."""
        return values.unflatten(-1, (self.units.count, -1))[..., self.number, :]


class Patching:
    """One case, with the values that its units have and those that they are patched to."""

    @torch.no_grad()
    def __init__(self, probe: Probe, case: Case) -> None:
        self.probe, self.case, self.span = probe, case, span_of(case.prompt)
        with watching(probe) as self._seen:
            self.plain = self.run()
        # These three are [the prompt's tokens, width] at each site.
        self.own = {site: values[0, self.span] for site, values in self._seen.items()}
        self.patched = {site: values.clone() for site, values in self.own.items()}
        self.slopes: Values = {}
        places, partners = list(case.partners), list(case.partners.values())
        self.on_twin: Outcome | None = None
        if case.twin:
            with watching(probe) as seen:
                self.on_twin = run_prompt(probe.decoder, case.twin, case.words)
            source = {site: values[0, span_of(case.twin)] for site, values in seen.items()}
        else:
            source, partners = probe.once(usual_values), [min(at, 1) for at in places]
        for site, values in self.patched.items():
            values[places] = source[site][partners]

    def run(self, copies: int = 1) -> Outcome:
        return run_prompt(self.probe.decoder, self.case.prompt, self.case.words, copies)

    def estimate(self) -> None:
        """Find the measure's gradient at every site, by the relevance rules."""
        with self.linear(lambda site, values: values) as (measure, handles):
            slopes = torch.autograd.grad(measure, list(handles.values()), materialize_grads=True)
        self.slopes = {site: each[self.span] for site, each in zip(handles, slopes, strict=True)}

    def terms(self, site: Site, slope: Tensor | None = None) -> Tensor:
        """[tokens, units]: (value - patched value) x gradient. Call `estimate` first."""
        products = (self.own[site] - self.patched[site]) * (
            self.slopes[site] if slope is None else slope
        )
        return products.unflatten(1, (site[0].count, -1)).sum(dim=2).cpu() + 0.0  # No -0.0.

    def contributions(self, units: Units) -> Tensor:
        """[the model's layers, units]: the terms, summed over the tokens."""
        sums = torch.zeros(self.probe.checkpoint.layers, units.count)
        for layer in units.layers:
            sums[layer] = self.terms((units, layer)).sum(dim=0)
        return sums

    def direct_writes(self) -> tuple[float, float]:
        """What (all heads, all neurons) add to the measure with nothing between them and it."""
        stream = self.probe.stream
        with self.linear(lambda site, x: x if site[0] is stream else x.detach()) as (
            measure,
            found,
        ):
            sites = [site for site in found if site[0] is not stream]
            slopes = torch.autograd.grad(measure, [found[site] for site in sites])
        sums = dict.fromkeys((self.probe.heads, self.probe.neurons), 0.0)
        for site, slope in zip(sites, slopes, strict=True):
            sums[site[0]] += self.terms(site, slope[self.span]).sum().item()
        return sums[self.probe.heads], sums[self.probe.neurons]

    @contextmanager
    def linear(self, hold: Callable[[Site, Tensor], Tensor]) -> Iterator[tuple[Tensor, Values]]:
        """(the measure under the rules, the zeros added at each site to take gradients at).

        `hold` sees each site's values first, and may detach them.
        """
        handles: Values = {}

        def edit(site: Site, values: Tensor) -> Tensor:
            handles[site] = torch.zeros_like(values[0], requires_grad=True)
            return hold(site, values) + handles[site]

        with torch.enable_grad():
            with at_every_site(self.probe, edit), relevance_rules(self.probe.decoder.model):
                measure = self.run().measure[0]
            yield measure, handles

    @torch.no_grad()
    def measure(self, groups: Sequence[Group], advance: Advance) -> tuple[Tensor, Tensor]:
        """With each group really patched: (the measure, the likeliest next token).

        The groups run side by side, and a batch starts at the first layer that it changes.
        """
        firsts = [int(group.mask.any(dim=1).int().argmax()) for group in groups]
        order = sorted(range(len(groups)), key=firsts.__getitem__)

        def compute(part: slice) -> tuple[Tensor, Tensor]:
            batch, first = [groups[at] for at in order[part]], firsts[order[part][0]]
            hidden = self._seen[self.probe.stream, first].repeat(len(batch), 1, 1)
            with (
                at_every_site(self.probe, partial(self._patch, batch)),
                self.probe.decoder.starting_at(first, hidden),
            ):
                outcome = self.run(len(batch))
            advance(len(batch))
            return outcome.measure, outcome.next_token.argmax(dim=1)

        if not self.case.partners:  # A text against itself.
            same = Outcome(*(each.expand(len(groups), -1) for each in self.plain))
            return same.measure, same.next_token.argmax(dim=1)
        tokens = self._seen[self.probe.stream, 0].shape[:2].numel()
        found = in_batches(compute, len(groups), max(BATCH_TOKENS // tokens, 1))
        measures, tops = (torch.cat(each) for each in zip(*found, strict=True))
        back = torch.tensor(order).argsort()
        return measures[back], tops[back]

    def _patch(self, groups: list[Group], site: Site, values: Tensor) -> Tensor:
        units, layer = site
        masks = [mask[layer] if own is units else None for own, mask in groups]
        if not any(mask is not None and mask.any() for mask in masks):
            return values
        values, places = values.clone(), list(self.case.partners)
        rows = torch.tensor(places, device=values.device)[:, None]
        for copy, mask in zip(values.unflatten(0, (len(groups), -1)), masks, strict=True):
            if mask is not None:
                spread = mask.repeat_interleave(values.shape[2] // units.count)
                columns = spread.nonzero()[:, 0].to(values.device)
                copy[:, self.span.start + rows, columns] = self.patched[site][rows, columns]
        return values


@contextmanager
def at_every_site(probe: Probe, edit: Callable[[Site, Tensor], Tensor]) -> Iterator[None]:
    def at(units: Units, layer: int, values: Tensor) -> Tensor:
        return edit((units, layer), values)

    with ExitStack() as edits:
        for units in (probe.neurons, probe.heads, probe.stream):
            edits.enter_context(units.editing(partial(at, units)))
        yield


@contextmanager
def watching(probe: Probe) -> Iterator[Values]:
    """The [passages, positions, width] values at every site, once the model has run."""
    seen: Values = {}
    with at_every_site(probe, seen.setdefault):
        yield seen


@torch.no_grad()
def usual_values(probe: Probe) -> Values:
    """[2, width] at each site: the means on plain English, at a first token and at any other.

    Some models give a text's first token values hundreds of times those of the rest.
    """
    token_ids, is_later = probe.decoder.padded(probe.ordinary_passages)
    first = len(probe.tokens.start)
    is_later[:, first] = False
    with watching(probe) as seen:
        probe.decoder.outputs(token_ids)
    return {
        site: torch.stack([values[:, first].mean(dim=0), values[is_later].mean(dim=0)])
        for site, values in seen.items()
    }
