"""Why the model predicts a token, and what its neurons write along a text."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.markup import show, tag
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import choose_run, mining_runs, shell
from topicscope.dashboards.components.text import heading, title
from topicscope.dashboards.pages.trace.contributions import draw_contributions
from topicscope.dashboards.pages.trace.writes import draw_writes
from topicscope.warehouse.errors import TopicscopeError

QUESTION = ("text", "against", "next", "versus")
EXAMPLES = (
    ("The nurse said that", "The doctor said that", "she", "he"),
    ("The keys near the door", "The key near the door", "are", "is"),
    ("The capital of France is", "The capital of Italy is", "Paris", "Rome"),
    ("The doctor treated the infection with",),
)
VIEWS = {"next": "Why the next word", "writes": "What is written at each token"}


def draw() -> None:
    title("Trace", "Type the start of a sentence, and see which neurons pick the next word.")
    runs = mining_runs()
    with_mlp = fetch("mlp_runs").column("run")
    runs = {name: run for name, run in runs.items() if name in with_mlp} or runs
    with controls.toolbar():
        text = controls.text_box(
            "Text",
            "text",
            resets=["token", *QUESTION[1:]],
            placeholder="Type a text and press Enter",
        )
        run = choose_run(runs, resets=("layer", "token", "next", "reading"), width=250)
        layers = controls.choose_any("Layers", "layer", range(run.layers), width=200)
    if run.autoencoder:
        model, folder = run.autoencoder
        command = shell("trace", model, text or "TEXT", "--directions", folder)
        raise TopicscopeError(f"This page traces a model's own neurons. {command} traces features.")
    if not text:
        asked = (dict(zip(QUESTION, example, strict=False)) for example in EXAMPLES)
        links = (tag("a.button", q["text"], href=controls.here("trace", **q)) for q in asked)
        show(
            heading("Or try one of these", "The first text loads the model."),
            tag("div.buttons", links),
        )
        return
    view = controls.choose_view(VIEWS, "writes" if controls.asked("token") else "next")
    (draw_writes if view == "writes" else draw_contributions)(run, text, layers)
