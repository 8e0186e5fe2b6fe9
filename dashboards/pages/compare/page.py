"""Two models side by side: their themes, their layers, and one neuron's counterparts."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run, mining_runs, shell
from topicscope.dashboards.components.text import notice, title
from topicscope.dashboards.pages.compare.counterparts import draw_caveats
from topicscope.dashboards.pages.compare.differences import draw_differences
from topicscope.dashboards.pages.compare.layers import draw_layers
from topicscope.dashboards.pages.compare.one_neuron import draw_neuron
from topicscope.warehouse.errors import TopicscopeError

VIEWS = {"themes": "Themes", "layers": "Layers", "neuron": "One neuron"}
PLACE = ("run", "path", "layer", "neuron", "to", "other", "side", "depth")


def draw() -> None:
    title("Compare", "What one model has more of, and which of their layers and neurons match.")
    runs = mining_runs()
    # A row for each run of each comparison.
    sides = fetch("comparisons").rows
    models = list({run.model: run for run in runs.values()}.values())
    if not sides and len(models) < 2:
        raise TopicscopeError(_how_to_add(next(iter(runs.values()))))
    is_neuron = controls.asked("neuron") or not sides
    view = controls.choose_view(VIEWS, "neuron" if is_neuron else "themes", resets=PLACE)
    if view == "neuron":
        draw_neuron(runs, sides)
    elif not sides:
        command = shell("compare", models[0].model, models[1].model)
        notice(f"Nothing has been compared yet. {command} does that, once both are explained.")
    else:
        toolbar = controls.toolbar()
        with toolbar:
            names = list(dict.fromkeys(side["topic_set"] for side in sides))
            chosen = controls.choose("Comparison", "set", names, resets=PLACE, width=300)
        pair = [side for side in sides if side["topic_set"] == chosen]
        for side in pair:
            side["name"] = side["run" if side["model"] == side["other_model"] else "model"]
        draw_caveats(pair[0])
        (draw_differences if view == "themes" else draw_layers)(pair, toolbar)


def _how_to_add(run: Run) -> str:
    if run.kind != "explain":
        command = shell("mine", "MODEL")
        return f"Only {run.model} is here. {command} adds a second model, such as distilgpt2."
    return (
        f"Only {run.model} is here. {shell('explain', 'distilgpt2')} adds a second model, and "
        f"{shell('compare', run.model, 'distilgpt2')} sets the two side by side."
    )
