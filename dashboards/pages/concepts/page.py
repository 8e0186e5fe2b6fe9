"""The dictionary of a run's concepts, the most used first."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.description import concept_href
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import bar, captioned, grid
from topicscope.dashboards.components.glossary import CONCEPT_KINDS, term
from topicscope.dashboards.components.markup import show
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run, choose_run, list_runs, shell
from topicscope.dashboards.components.text import count, heading, notice, title
from topicscope.dashboards.components.topic_lists import more_link, rows_wanted
from topicscope.dashboards.pages.concepts.one_concept import draw_concept
from topicscope.warehouse.errors import TopicscopeError


def draw() -> None:
    title("Concepts", "What neurons are sums of. Each concept is true or false at every token.")
    runs = list_runs(["explain"])
    if not runs:
        raise TopicscopeError(f"No model is explained yet. {shell('explain', 'gpt2')} does that.")
    place = ("concept", "layer", "rows")
    with controls.toolbar():
        word = controls.text_box(
            "Word", "word", 100, resets=place, placeholder="A token, or part of a name"
        )
        kinds = controls.choose_any("Kinds", "kind", list(CONCEPT_KINDS), place, width=220)
        run = choose_run(runs, resets=place, width=250)
    if (concept_id := controls.asked_number("concept")) is not None:
        found = fetch("concept", run=run.run, concept_id=concept_id)
        if found.rows:
            draw_concept(run, found.rows[0])
            return
        notice(f"Run {run.run} has no concept {concept_id}.", "warning")
    _dictionary(run, word.strip(), kinds)


def _dictionary(run: Run, word: str, kinds: list[str] | None) -> None:
    found = fetch("used_concepts", run=run.run, word=word, kinds=kinds, limit=rows_wanted())
    if not found.rows:
        notice("No neuron of this run uses such a concept.")
        return
    total = found.rows[0]["concepts_in_all"]
    note = ["A neuron uses one if it is among its ", term("pattern", "patterns"), "."]
    section(heading(f"{count(total, 'concept')} in use", note), found)
    labels, neurons = (max(found.column(name)) for name in ("labels", "neurons"))
    rows = (
        [
            captioned(row["name"], row["kind"], concept_href(run.run, row), ".wraps"),
            bar(row["labels"], labels, ","),
            bar(row["neurons"], neurons, ","),
        ]
        for row in found.rows
    )
    headers = ["Concept", "Labels that name it", "Neurons that it raises"]
    show(grid(headers, rows, ".links.scores"), more_link("concepts", len(found.rows), total))
