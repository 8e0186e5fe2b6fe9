"""The text that a run explains neurons on: a corpus's or the model's own, with a fifth held out."""

import logging
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicscope.ingest.corpora.passages import Passages, read_passages
from topicscope.ingest.engine.arrays import to_flat, to_lists
from topicscope.ingest.explain.settings import FEWEST_TOKENS, ExplainSettings
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.tokens import tokens_of
from topicscope.solve.concepts import Text
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables.corpora import Corpus

log = logging.getLogger("topicscope")

# Many short passages show more than a few long ones, but hide the neurons of later positions.
PASSAGE_TOKENS, LONG_TOKENS = 64, 192
LONG_SHARE = 0.1  # Of the tokens.
HELD_OUT_SHARE = 0.2
# Whole documents are held out if that leaves a share of the tokens within these bounds.
HELD_OUT_BOUNDS = (0.1, 0.3)


class RunText(NamedTuple):
    """A run's stored passages, with the held-out ones last."""

    whole: Text
    first_held_out: int  # The number of that passage.
    is_conversation: np.ndarray  # By passage.

    @classmethod
    def of(cls, passages: pa.Table) -> "RunText":
        return cls(
            Text(*to_flat(passages["token_ids"])),
            int(np.argmax(passages["is_held_out"].to_numpy())),
            passages["is_conversation"].to_numpy(),
        )

    @property
    def training(self) -> Text:
        return self.whole.part(0, self.first_held_out)


def read_corpus(
    database: Database, corpus: Corpus, checkpoint: Checkpoint, settings: ExplainSettings
) -> pa.Table:
    """Rows of stored passages, from a seeded sample of the documents."""
    corpus.require_documents("`explain`")
    tokens, budget = tokens_of(checkpoint), settings.token_budget
    room = checkpoint.anatomy.context_length - len(tokens.start)
    short, long = (
        _as_rows(read_passages(database, corpus, tokens, count, min(length, room), settings.seed))
        for count, length in ((budget, PASSAGE_TOKENS), (int(LONG_SHARE * budget), LONG_TOKENS))
    )
    # The smaller sample opens the larger, so its passages take the place of the same text.
    long = long.filter(pc.field("first_place") == 0)
    lengths = dict(zip(long["document_id"].to_pylist(), _lengths(long), strict=True))
    reach = np.array([lengths.get(name, 0) for name in short["document_id"].to_pylist()])
    rows = pa.concat_tables([long, short.filter(short["first_place"].to_numpy() >= reach)])
    rows = rows.filter(_lengths(rows).cumsum() <= budget).drop_columns("first_place")
    count = _lengths(short).sum()
    if count < FEWEST_TOKENS:
        raise TopicscopeError(
            f"Corpus {corpus.name!r} has {count} tokens, too few to hold any out: "
            f"`explain` needs {FEWEST_TOKENS}. Leave out --corpus, and the model writes its own."
        )
    if count < budget:
        log.info("Corpus %s has only %s tokens.", corpus.name, f"{count:,}")
    names, documents = np.unique(rows["document_id"], return_inverse=True)
    groups = np.random.default_rng([settings.seed, 2]).permutation(len(names))[documents]
    return hold_out(rows, groups)


def hold_out(passages: pa.Table, groups: np.ndarray) -> pa.Table:
    """Hold out the last fifth of the tokens, in order of their groups, and number the passages.

    Conversations come last in each part, since a batch has one opening.
    """
    order = np.argsort(groups, kind="stable")
    lengths = _lengths(passages)[order]
    shares = np.cumsum(lengths[::-1])[::-1] / lengths.sum()  # From each passage to the end.
    opens_group = np.diff(groups[order], prepend=-1) != 0
    fits = opens_group & (shares >= HELD_OUT_BOUNDS[0]) & (shares <= HELD_OUT_BOUNDS[1])
    first = max(int(np.argmin(np.abs(shares - HELD_OUT_SHARE) + ~fits)), 1)
    marked = passages.take(order).append_column(
        "is_held_out", pa.array(np.arange(len(order)) >= first)
    )
    ordered = marked.sort_by([("is_held_out", "ascending"), ("is_conversation", "ascending")])
    return ordered.append_column("passage", pa.array(np.arange(len(order))))


def _as_rows(text: Passages) -> pa.Table:
    """With first_place, which counts from the start of a passage's document."""
    _, firsts, documents = np.unique(text.document_ids, return_index=True, return_inverse=True)
    columns = {
        "document_id": text.document_ids,
        "first_place": text.starts[:-1] - text.starts[firsts[documents]],
        "token_ids": to_lists(text.token_ids, text.starts),
        "tokens": to_lists(pa.array(text.pieces), text.starts),
        "is_conversation": np.zeros(len(documents), bool),
    }
    return pa.table(columns)


def _lengths(passages: pa.Table) -> np.ndarray:
    return pc.list_value_length(passages["token_ids"]).to_numpy()
