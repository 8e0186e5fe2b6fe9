"""Links to the neurons that a running model names, which the warehouse may not hold."""

from collections.abc import Iterable

from topicscope.dashboards.components.figures import captioned
from topicscope.dashboards.components.markup import Html, href
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import count, notice
from topicscope.dashboards.components.topic_lists import neuron_name
from topicscope.warehouse.neurons import FIRES


class Openings:
    """Where each of some MLP neurons, given as (layer, neuron), can be opened."""

    def __init__(self, run: Run, places: Iterable[tuple[int, int]]) -> None:
        self._run, self._places = run, sorted(set(places))
        names = [f"{layer}.{neuron}" for layer, neuron in self._places]
        found = fetch("holding_runs", model=run.model, neurons=names).rows
        self._held = {(row["layer"], row["neuron"]): row for row in found}

    def href(self, layer: int, neuron: int) -> str | None:
        place = self._held.get((layer, neuron))
        return href("neuron", **place) if place else None

    def link(self, layer: int, neuron: int) -> Html:
        name = neuron_name({"path": FIRES, "layer": layer, "neuron": neuron})
        address = self.href(layer, neuron)
        return captioned(name, None if address else "not explained yet", address)

    def say_why_closed(self) -> None:
        closed = [place for place in self._places if place not in self._held]
        if closed:
            layers = ",".join(map(str, sorted({layer for layer, _ in closed})))
            notice(
                f"Not explained yet, and so without a page: {count(len(closed), 'neuron')} here. "
                + self._run.how_to_explain("--layers", layers)
            )
