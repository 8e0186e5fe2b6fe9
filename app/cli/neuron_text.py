"""A neuron's pools and topics in plain words, laid out like the paper's Table 3."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from topicscope.cli.layout import indented
from topicscope.cli.output import say
from topicscope.warehouse.neurons import MLP_PATHS
from topicscope.warehouse.query import wording
from topicscope.warehouse.query.findings import findings
from topicscope.warehouse.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa


def print_neuron(rows: "pa.Table", is_unfolded: bool = False, with_pools: bool = False) -> None:
    """`rows` as `Warehouse.show` returns them for a path. Weak topics show only when unfolded."""
    topics = rows.to_pylist()
    say(f"{_title(topics[0])} (run {topics[0]['run']})")
    for _, group in itertools.groupby(topics, key=lambda row: row["polarity"]):
        pool = list(group)
        _print_pool(pool[0], with_pools)
        if pool[0]["words"] is None:
            say()
            say("  No topic: no group of these words occurs together in the corpus.")
            continue
        shown = [topic for topic in pool if is_unfolded or topic["is_supported"] is not False]
        for topic in shown:
            say()
            indented(" ".join(topic["words"]), 6, f"{topic['rank']:4}. ")
            indented(evidence(topic), 6)
            if with_pools:
                indented(f"word set: {' '.join(topic['word_set'])}", 6)
        if weak := len(pool) - len(shown):
            say()
            say(f"  --all adds {wording.count(weak, 'weak topic')}, not clearly above chance.")
    hints = list(_hints([topic for topic in topics if topic["words"]]))
    for hint in hints + ([] if with_pools else ["--pools adds the word pools and word sets."]):
        say()
        say(hint)


def print_word_pools(rows: "pa.Table") -> None:
    """The word pools alone of such rows."""
    for pool in {row["polarity"]: row for row in rows.to_pylist()}.values():
        _print_pool(pool, with_words=True)


def _print_pool(pool: Row, with_words: bool) -> None:
    verb = wording.verb(pool["path"], pool["polarity"])
    subject = f"the {len(pool['word_pool'])} words that it {verb}"
    say()
    if with_words:
        say(f"{pool['polarity']}: {subject}, strongest first")
        indented(" ".join(pool["word_pool"]), 2)
    else:
        say(f"{pool['polarity']}: topics among {subject}")


def _hints(topics: list[Row]) -> Iterator[str]:
    """The commands that would supply what is missing."""
    if any(topic["p_value"] is None and topic["strength"] is None for topic in topics):
        yield (
            "Not tested: repeat the run's command to finish it, and for `mine` give "
            "--random-pools 1000."
        )
    if topics and topics[0]["path"] in MLP_PATHS and topics[0]["positions"] is None:
        yield (
            "To see whether the neuron uses these topics: topicscope verify {model} "
            "--corpus NAME --layers {layer} --neurons {neuron}".format(**topics[0])
        )


def _title(row: Row) -> str:
    return f"{row['model']}, path {row['path']}, layer {row['layer']}, neuron {row['neuron']}"


def evidence(topic: Row) -> str:
    return "; ".join([f"NPMI {topic['npmi']:.3f}", *map(str, findings(topic))])
