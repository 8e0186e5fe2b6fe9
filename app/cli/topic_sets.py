"""Baseline topic models, and scoring topics made elsewhere."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from topicscope.cli.options import Format, WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows, say
from topicscope.ingest.topic_sets.settings import BaselineSettings, ScoreSettings

if TYPE_CHECKING:
    import pyarrow as pa

commands = typer.Typer()

METRICS = ["npmi", "c_v", "coverage", "uniqueness"]
JUDGEMENTS = ["stability", "document_stability", "label_nmi", "label_purity"]


@commands.command()
@flags_of(BaselineSettings)
def baseline(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Fit a topic model to a corpus, and store and score a set of topics for each K and seed.

    To sort documents, use kmeans.

    A split named test is not trained on, but its documents get weights. A corpus is embedded once,
    and the vectors are kept. One command fits at most 200 sets, with 20,000 topics in all.

    Example: topicscope baseline kmeans --corpus news -k 20,50 --seeds 3
    """
    sets = open_warehouse(warehouse).baseline(**settings)
    known = [name for name in JUDGEMENTS if style != "table" or sets[name].null_count < len(sets)]
    print_rows(sets.select(["topic_set", "k", "seed", "topics", *METRICS, *known]), style)
    if style == "table" and "stability" in known:
        _print_means(sets, ["npmi", "c_v", "uniqueness", *known])


def _print_means(sets: "pa.Table", metrics: list[str]) -> None:
    """A row for each K, to choose by."""
    seeded = sets.filter(sets["seed"].is_valid()).group_by(["method", "k"], use_threads=False)
    means = seeded.aggregate([("seed", "count"), *((name, "mean") for name in metrics)])
    say()
    print_rows(means.rename_columns(["method", "k", "seeds", *metrics]))
    say()
    say("These are means over the seeds. uniqueness is the diversity of a set's words.")
    say("stability is the share of a topic's words that another seed finds again.")
    say("document_stability is the NMI between two seeds' sortings of the documents.")


@commands.command()
@flags_of(ScoreSettings)
def score(
    file: Annotated[
        str,
        Argument(help="One topic a line, CSV, JSON, or what gensim, OCTIS or BERTopic saved."),
    ],
    style: Format = "table",
    warehouse: WarehousePath = None,
    **settings: Any,
) -> None:
    """Import topics made by any tool, and print their NPMI, c_v, coverage and uniqueness.

    A text file has a topic on each line, or in a block of lines below a heading such as Topic 3.
    Separate words by commas or tabs if there are phrases. Weights may stand beside the words, as
    gensim and tomotopy print them. Of several named lists for a topic, as stm prints, the first is
    read. JSON holds word lists, records or a dict by id.

    A table has a topic a row (topic,words or topic,word_1,word_2), a topic a column (Topic 1,Topic
    2) or a word a row (topic,word and perhaps weight or rank, or pyLDAvis's topic_info). If the
    header does not say which, the reading that is clearly more coherent in the corpus wins. If
    neither is, a grid with no labels is read by rows, and one with labels is refused. Names above
    columns need capitals, or they are taken for words. A topic with a blank weight keeps the order
    of its rows.

    Saved models can be gensim's LdaModel or Nmf with the files beside it (50 words a topic),
    the .npz of OCTIS's save_model_output, or BERTopic's folder or topics.json. No code in them
    is run.

    Topics keep their ids. The id -1, for outliers, is left out of the set's figures, as is a topic
    with under two known words. Words are lower-cased, and `new york` is known if the corpus has
    new_york. A set is refused if the corpus has under a tenth of its topics' first 20 words. The
    same topics can be scored again under their name, with other settings or another corpus.

    Example: topicscope score topics.txt --corpus news --name my-lda
    """
    scores = open_warehouse(warehouse).score(file, **settings)
    if style == "table":
        _print_scores(scores)
    else:
        print_rows(scores, style)


def _print_scores(scores: "pa.Table") -> None:
    import pyarrow as pa

    [first] = scores[:1].to_pylist()
    words = [words[: first["npmi_words"]] for words in scores["words"].to_pylist()]
    topics = scores.select(["topic_id", "npmi", "c_v", "coverage"])
    print_rows(topics.append_column("words", pa.array(words)))
    say()
    summary = scores[:1].select(["topic_set", "corpus", *(f"set_{name}" for name in METRICS)])
    print_rows(summary.rename_columns(["topic_set", "corpus", *METRICS]))
    say()
    if first["set_scored_topics"] < len(scores):
        say(f"The means are over {first['set_scored_topics']} of the {len(scores)} topics.")
    longest = max(map(len, scores["words"].to_pylist()))
    unseen = "as a count of 0" if first["unseen_npmi"] is None else first["unseen_npmi"]
    say(
        f"NPMI: {min(first['npmi_words'], longest)} words, window {first['npmi_window']}. "
        f"c_v: {min(first['c_v_words'], longest)} words, window {first['c_v_window']}. "
        f"Minimum pair count {first['min_pair_count']}; an unseen pair scores {unseen}; "
        f"shrinkage {first['shrinkage']:g}."
    )
