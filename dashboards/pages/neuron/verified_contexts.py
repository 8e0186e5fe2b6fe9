"""Where `verify` saw a neuron fire most."""

from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.markup import show
from topicscope.dashboards.components.neuron_picker import Neuron
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.shading import contexts_grid
from topicscope.dashboards.components.text import heading, notice
from topicscope.dashboards.pages.neuron.findings import verify_command


def draw_contexts(neuron: Neuron, is_explained: bool) -> None:
    place = {"model": neuron.run.model, "layer": neuron.layer, "neuron": neuron.neuron}
    contexts = fetch("neuron_contexts", **place)
    if not contexts.rows and is_explained:
        return
    if not contexts.rows:
        show(heading("Where it fires most"))
        notice(
            f"The model has not read any text for this neuron. {verify_command(neuron)} does that."
        )
        return
    note = f"The strongest tokens that verify met in {contexts.rows[0]['corpus']}."
    section(heading("Where it fires most", note), contexts)
    show(contexts_grid(contexts.rows, contexts.rows[0]["activation"]))
