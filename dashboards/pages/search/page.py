"""From a subject to its themes and neurons, and on to removing them or turning them up."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.markup import show, tag
from topicscope.dashboards.components.runs import Run, choose_run, mining_runs
from topicscope.dashboards.components.text import heading, notice, title
from topicscope.dashboards.components.topic_lists import highlights
from topicscope.dashboards.pages.search.experiments import draw_ablate, draw_find, draw_steer
from topicscope.dashboards.pages.search.matches import draw_matches, search_link
from topicscope.warehouse.query.search import split_query

MAX_WORDS = 20
VIEWS = {
    "matches": "Themes and neurons",
    "find": "Ask the model",
    "ablate": "Ablate",
    "steer": "Steer",
}
EXPERIMENTS = {"find": draw_find, "ablate": draw_ablate, "steer": draw_steer}


def draw() -> None:
    title("Search", "Find a subject's themes and neurons. Then remove them, or turn them up.")
    runs = mining_runs()
    with controls.toolbar():
        text = controls.text_box(
            "Words",
            "words",
            resets=["rows"],
            placeholder="A subject, such as volcano lava",
            icon=":material/search:",
        )
        run = choose_run(runs, resets=("path", "layer"), width=290)
    words = split_query(text)
    if not words:
        _ideas(run)
        return
    if len(words) > MAX_WORDS:
        notice(f"Only the first {MAX_WORDS} words are searched for.", "warning")
        words = words[:MAX_WORDS]
        text = " ".join(words)
    view = controls.choose_view(VIEWS)
    if view in EXPERIMENTS:
        EXPERIMENTS[view](run, words)
    else:
        draw_matches(run, runs, text)


def _ideas(run: Run) -> None:
    ideas = [topic["words"][:2] for topic in highlights(run.run, 24)]
    if ideas:
        show(
            heading("Some things that this model has neurons for"),
            tag("div.buttons", (search_link(" ".join(words), words) for words in ideas)),
        )
