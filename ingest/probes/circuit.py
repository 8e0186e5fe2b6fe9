"""The links among a trace's neurons and heads, from the prompt's tokens up to the word.

A link's weight is the part of its source's contribution that goes straight to its target: along the
residual stream and through attention, with the MLPs and the drawn heads between them held constant.
"""

from typing import Any

import torch
from torch import Tensor

from topicscope.ingest.probes.patching import Patching, Site, Unit, Values
from topicscope.warehouse.query.wording import quoted

OUTPUT = "output"
TOKEN_LINKS = 2  # The most tokens that are linked to one node.


def node_id(unit: Unit) -> str:
    return f"{unit.units.noun} {unit.layer}.{unit.number}"


def find_links(
    patching: Patching, positions: dict[Unit, int]
) -> tuple[list[dict[str, Any]], dict[Unit, str]]:
    """(source, target and weight of each link among units at these positions, the heads' labels).

    A source or a target is a `node_id`, "token POSITION" or OUTPUT.
    """
    probe, span = patching.probe, patching.span
    computed: Values = {}

    def hold(site: Site, values: Tensor) -> Tensor:
        computed[site] = values[0, span]
        is_held = torch.full_like(values[0, 0], site[0] is probe.neurons, dtype=torch.bool)
        for unit in positions:
            if unit.site == site:
                unit.of(is_held).fill_(True)
        return (
            values.detach() if site[0] is probe.neurons else values.detach().where(is_held, values)
        )

    links, labels = [], {}
    with patching.linear(hold) as (measure, handles):
        targets: dict[Unit | None, Tensor] = {None: measure}
        for unit, at in positions.items():
            targets[unit] = unit.of(computed[unit.site][at] * patching.slopes[unit.site][at]).sum()
        for target, value in targets.items():
            sites = [(probe.stream, 0), *(unit.site for unit in positions)]
            sites += [(probe.stream, target.layer)] if target else []
            found = torch.autograd.grad(
                value, [handles[site] for site in sites], retain_graph=True, materialize_grads=True
            )
            slopes = {site: each[span] for site, each in zip(sites, found, strict=True)}
            by_token = patching.terms(sites[0], slopes[sites[0]])[:, 0]
            strongest = by_token.abs().argsort(descending=True)[:TOKEN_LINKS].tolist()
            weights = {f"token {at}": by_token[at].item() for at in strongest} | {
                node_id(unit): patching.terms(unit.site, slopes[unit.site])[at, unit.number].item()
                for unit, at in positions.items()
            }
            name = node_id(target) if target else OUTPUT
            links += [{"source": s, "target": name, "weight": w} for s, w in weights.items() if w]
            if target and target.units is probe.heads:
                read = (patching.own[sites[-1]] * slopes[sites[-1]]).sum(dim=1)
                token = patching.case.prompt.tokens[int(read.abs().argmax())]
                labels[target] = f"reads {quoted(token)}"
    return links, labels
