"""Clusters of words by an encoder's attention, beside their controls."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.glossary import METHODS, term
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run, choose_run, list_runs, shell
from topicscope.dashboards.components.text import heading, notice, title
from topicscope.dashboards.pages.attention.cluster_map import draw_clusters
from topicscope.dashboards.pages.attention.scores import distinct, draw_curves, draw_score_table
from topicscope.dashboards.pages.attention.word_weights import draw_word_weights
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.rows import Row

NO_RUN = "nothing"
HOW_TO_READ = [
    "A model's attention adds something only where it beats its own run's ",
    term("uniform attention"),
    *(". ", term("LDA"), " and random words give the scale. "),
    *("Read ", term("c_v"), " beside ", term("NPMI"), "."),
]


def draw() -> None:
    title(
        "Attention",
        "Words that an encoder attends to in like ways form clusters. Are those clusters topics?",
    )
    runs = list_runs(["attention"])
    if not runs:
        raise TopicscopeError(
            "There are no attention runs yet. "
            f"Add text with {shell('corpus', 'add', 'NAME', 'FILE')}, then run "
            f"{shell('attention', 'distilbert-base-uncased', '--corpus', 'NAME')}."
        )
    with controls.toolbar():
        run = choose_run(runs, resets=("other", "k", "layer", "method", "cluster"))
        other = _choose_other(run, runs)
        scores = fetch("attention_scores", corpus=run.corpus, runs=[run.run, other])
        own = [row for row in scores.rows if row["run"] == run.run and row["layer"] is not None]
        if not own:
            raise TopicscopeError(f"This run has no clusters yet. {run.how_to_resume()}")
        method, k = _choose_sets(own)
    section(heading("Coherence by layer", HOW_TO_READ), scores)
    shown = [run, *filter(None, [runs.get(other)])]
    names = {each.run: each.run + " (fine-tuned)" * bool(_base(each)) for each in shown}
    draw_curves(names, scores.rows, method, k)
    if "lda" not in scores.column("method"):
        command = shell("baseline", "lda", "--corpus", run.corpus, "-k", k)
        notice(f"This corpus has no LDA set to compare with. {command} makes one.")
    at_k = {row["layer"]: row for row in own if (row["method"], row["k"]) == (method, k)}
    best = max(at_k, key=lambda layer: at_k[layer]["npmi"] or -1)
    picked = at_k[controls.asked_among("layer", list(at_k), best, resets=["cluster"])]
    draw_score_table(names, scores.rows, picked)
    draw_clusters(picked, run)
    draw_word_weights(run, picked["layer"], k)


def _choose_sets(sets: list[Row]) -> tuple[str, int]:
    """A method, and a K among those of its sets."""
    method = controls.choose(
        "Clusters",
        "method",
        distinct(sets, "method"),
        format_func=lambda name: METHODS.get(name, name),
        resets=["cluster"],
        width=210,
    )
    sizes = distinct((row for row in sets if row["method"] == method), "k")
    return method, controls.choose("Topics (K)", "k", sizes, resets=["cluster"], width=110)


def _choose_other(run: Run, runs: dict[str, Run]) -> str:
    """A second run on the same corpus: by default, of the same model before or after tuning."""
    others = [each for each in runs.values() if each.corpus == run.corpus and each != run]
    twins = (each.run for each in others if _base(each) == run.model or _base(run) == each.model)
    return controls.choose(
        "Compare with",
        "other",
        [NO_RUN, *(each.run for each in others)],
        next(twins, None),
        help="Another run on this corpus. To compare plain with fine-tuned, run "
        "`topicscope finetune`, then `topicscope attention` on the folder that it writes.",
    )


def _base(run: Run) -> str | None:
    """The model that this run's was fine-tuned from, if the warehouse knows of one."""
    tunings = list_runs(["finetune"]).values()
    for tuning in tunings:
        if run.source in tuning.report.get("folders", [tuning.report.get("out")]):
            return tuning.model
    return None
