"""The supported topics of one or two runs placed in themes, and the rows that this gives."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from topicscope.ingest.engine.arrays import to_flat
from topicscope.ingest.themes.settings import MapSettings
from topicscope.solve.themes import (
    FEWEST_TOPICS,
    NO_THEME,
    Themes,
    find_themes,
    indicator,
    overlaps,
)
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables.themes import Source
from topicscope.warehouse.tables.topic_sets import Topic, TopicSet

log = logging.getLogger("topicscope")

THEME_WORDS = 30
FEW_THEMES = 50


class NoThemeError(TopicscopeError):
    pass


@dataclass(frozen=True)
class ThemeMap:
    sources: Sequence[Source]
    words: np.ndarray
    themes: Themes
    members: pd.DataFrame  # The rows of stored theme members.

    @classmethod
    def of(
        cls,
        sources: Sequence[Source],
        topics: Sequence[pa.Table],
        settings: MapSettings,
        is_asked: bool,
    ) -> "ThemeMap":
        """`topics` are each source's supported ones."""
        pooled = pa.concat_tables(topics)
        flat, offsets = to_flat(pooled["words"])
        word_ids, words = pd.factorize(flat, sort=True)
        held = csr_array((np.ones(len(flat)), word_ids, offsets), (len(pooled), len(words)))
        themes = find_themes(held, settings.detail, settings.seed) if len(pooled) else None
        reason = (
            f"a theme takes {FEWEST_TOPICS} supported topics that are alike, and there are "
            f"{len(pooled):,} in all. Explaining more neurons, or with a larger --token-budget, "
            "gives more."
        )
        if themes is None or not len(themes.groups):
            raise NoThemeError(f"There is no theme: {reason}")
        if is_asked and len(themes.groups) < FEW_THEMES * min(settings.detail, 1):
            log.info("There are few themes: %s", reason)
        run_ids = np.repeat([source.run.run_id for source in sources], list(map(len, topics)))
        members = pooled.drop_columns("words").to_pandas()
        members = members.assign(source_run_id=run_ids, theme_id=themes.of_topics)
        return cls(sources, words, themes, members[members.theme_id != NO_THEME])

    @property
    def theme_count(self) -> int:
        return len(self.themes.groups)

    def members_of(self, source: Source) -> pd.DataFrame:
        return self.members[self.members.source_run_id == source.run.run_id]

    def topic_sets(self, name: str, seed: int) -> list[TopicSet]:
        """The themes, and the broader ones, each named by the first word of its largest themes."""
        counts, groups = self.themes.word_counts, self.themes.groups
        themes = [Topic(theme_id, *self._ranked(row)) for theme_id, row in enumerate(counts)]
        broad = []
        for group_id, row in enumerate((indicator(groups).T @ counts).tocsr()):
            firsts = [themes[at].words[0] for at in np.flatnonzero(groups == group_id)[:3]]
            own = ", ".join(firsts) if len(firsts) > 1 else None
            broad.append(Topic(group_id, *self._ranked(row), name=own))
        details = {"supported_topics": len(self.themes.of_topics), "held_topics": len(self.members)}
        return [
            TopicSet(name, "themes", themes, len(themes), seed=seed, details=details),
            TopicSet(f"{name}-groups", "theme-groups", broad, len(broad), seed=seed),
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        coverage = [
            {"source_run_id": source.run.run_id, "layer": layer, "neurons": neurons}
            for source in self.sources
            for layer, neurons in source.coverage.items()
        ]
        groups = {"theme_id": range(self.theme_count), "group_id": self.themes.groups}
        return {
            "theme_coverage": pd.DataFrame(coverage),
            "theme_members": self.members,
            "theme_groups": pd.DataFrame(groups),
            "theme_pairs": pd.concat(self._pairs()),
        }

    def _ranked(self, counts: csr_array) -> tuple[list[str], list[float]]:
        """(the commonest words, their shares of all the words of its topics)."""
        order = np.lexsort((counts.indices, -counts.data))[:THEME_WORDS]
        shares = counts.data[order] / counts.sum()
        return self.words[counts.indices[order]].tolist(), shares.tolist()

    def _pairs(self) -> Iterator[pd.DataFrame]:
        distinct = self.members.drop_duplicates(["source_run_id", "layer", "neuron", "theme_id"])
        for run_id, own in distinct.groupby("source_run_id"):
            shape = own.neuron.max() + 1, self.theme_count
            found = overlaps(
                [
                    csr_array((np.ones(len(rows)), (rows.neuron, rows.theme_id)), shape)
                    for _, rows in own.groupby("layer")
                ]
            )
            pairs = np.nonzero(found.shared)
            names = "shared_neurons", "expected_neurons", "p_value", "q_value"
            columns = {name: values[pairs] for name, values in zip(names, found, strict=True)}
            keys = {"source_run_id": run_id, "theme_id_a": pairs[0], "theme_id_b": pairs[1]}
            yield pd.DataFrame(keys | columns)
