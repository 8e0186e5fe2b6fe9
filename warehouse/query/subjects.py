"""What the warehouse can tell `find`, `ablate`, `steer` and `trace`, which also work without it."""

from collections.abc import Sequence

from topicscope import sql
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError, require_choice, unknown
from topicscope.warehouse.tables.corpora import find_corpus


def neuron_labels(
    database: Database, model: str, neurons: Sequence[tuple[int, int]]
) -> list[str | None]:
    """The label of each (layer, neuron) of a model in the warehouse, or None where it has none."""
    places = {"layers": [layer for layer, _ in neurons], "neurons": [each for _, each in neurons]}
    rows = database.rows(sql.query("neuron_labels"), {"model": model, **places})
    labels = {(row["layer"], row["neuron"]): row["label"] for row in rows}
    return [labels.get(place) for place in neurons]


def topic_words(database: Database, topic: str) -> list[str]:
    """The words of a topic that is written as TOPIC_SET:ID."""
    topic_set, _, topic_id = str(topic).rpartition(":")
    if not topic_set:
        raise TopicscopeError(
            f"Write the topic as TOPIC_SET:ID, such as lda-news:3, not {topic!r}."
        )
    require_choice("topic set", topic_set, database.column("select topic_set from topic_sets"))
    rows = database.rows("select topic_id, words from topics where topic_set = ?", [topic_set])
    topics = {str(row["topic_id"]): row["words"] for row in rows}
    require_choice("topic", topic_id, topics)
    return topics[topic_id]


class Documents:
    """Seeded samples of a corpus's texts. A larger sample extends a smaller one."""

    def __init__(self, database: Database, corpus: str, seed: int) -> None:
        with database.read() as connection:
            if not find_corpus(connection, corpus).has_documents:
                raise TopicscopeError(f"Corpus {corpus!r} has counts only, and no text.")
        self._database, self._corpus, self._seed = database, corpus, seed

    def with_label(self, label: str, count: int) -> list[str]:
        texts = self._sample("label = ?", [str(label)], count)
        if not texts:
            labels = self._database.column(
                "select distinct label from documents where corpus = ? and label is not null "
                "order by label",
                [self._corpus],
            )
            raise unknown("label", label, labels, "" if labels else "The corpus has no labels.")
        return texts

    def matching(self, pattern: str, count: int) -> list[str]:
        return self._sample("regexp_matches(text, ?)", [pattern], count)

    def others(self, label: str | None, pattern: str | None, count: int) -> list[str]:
        """Texts that have neither the label nor a match of the pattern."""
        is_on_subject = "label = ?::varchar or regexp_matches(text, ?::varchar)"
        return self._sample(f"({is_on_subject}) is not true", [label, pattern], count)

    def _sample(self, condition: str, parameters: list[str | None], count: int) -> list[str]:
        return self._database.column(
            f"select text from documents where corpus = ? and {condition} "
            "order by md5(document_id || ?), document_id limit ?",
            [self._corpus, *parameters, f":{self._seed}", count],
        )


def written_passages(database: Database, model: str, count: int, seed: int) -> list[list[int]]:
    """The token ids of a seeded sample of the text that a model wrote for a run of `explain`."""
    parameters = {"model": model, "count": count, "seed": f":{seed}"}
    return database.column(sql.query("written_passages"), parameters)
