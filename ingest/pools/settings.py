"""The paper's hyper-parameters: how a pool is drawn and split into topics."""

from dataclasses import dataclass, fields
from typing import Annotated

from topicscope.ingest.corpora.settings import MAX_WINDOW, Shrinkage, UnseenNpmi
from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.settings import Parameter, Settings
from topicscope.warehouse.errors import TopicscopeError, require_between
from topicscope.warehouse.neurons import TOPICS_PER_POOL

MAX_POOL_SIZE = 5_000
MAX_SET_SIZE = 64

# Appendices A.1 and A.3 of the paper.
DEFAULTS_BY_WORDS = {
    "whole-token": {"min_edge_npmi": 0.1, "max_set_size": 24},
    "subword": {"min_edge_npmi": 0.025, "max_set_size": 32},
}


@dataclass(frozen=True, kw_only=True)
class MiningSettings(Settings):
    """The paper's hyper-parameters, with its defaults. None is settled by model and corpus."""

    projection: Annotated[
        str,
        Parameter(
            "paper, or centered for a neuron's own direction alone.", choices=("paper", "centered")
        ),
    ] = "paper"
    pool_size: Annotated[int, Parameter("Tokens in a pool (tau).", 1, MAX_POOL_SIZE)] = 900
    words: Annotated[
        str | None,
        Parameter(
            "whole-token or subword. Default: whole-token, if the tokeniser has enough.",
            choices=tuple(DEFAULTS_BY_WORDS),
        ),
    ] = None
    word_limit: Annotated[
        int, Parameter("Shorten a sub-word pool until it has fewer words.", 2, MAX_POOL_SIZE)
    ] = 900
    pool_size_step: Annotated[
        int, Parameter("Tokens to shorten it by at a time.", 1, MAX_POOL_SIZE)
    ] = 50
    max_words: Annotated[
        int | None, Parameter("Use only this many of the corpus's commonest words.", 2)
    ] = None
    window: Annotated[
        int, Parameter("Window size of the counts; 0 is the whole document.", 0, MAX_WINDOW)
    ] = 10
    min_pair_count: Annotated[
        int | None,
        Parameter("A pair in fewer windows is unseen. Default: to suit the corpus.", 0, 10**15),
    ] = None
    unseen_npmi: UnseenNpmi = None
    shrinkage: Shrinkage = 0.0
    min_edge_npmi: Annotated[
        float | None,
        Parameter("Weakest edge of a star (theta). Default: 0.1; 0.025 for sub-words."),
    ] = None
    max_edge_npmi: Annotated[float, Parameter("Strongest edge of a star.", -1, 1)] = 1.0
    min_set_size: Annotated[
        int | None, Parameter("Smallest word set (kappa). Default: the topic size.")
    ] = None
    max_set_size: Annotated[
        int | None, Parameter("Largest word set. Default: 24; 32 for pos pools of sub-words.")
    ] = None
    max_neg_set_size: Annotated[
        int | None, Parameter("Largest word set of neg pools, if it is to differ.")
    ] = None
    topic_size: Annotated[int, Parameter("Words in a topic (b).", 2, MAX_SET_SIZE)] = 10
    solver: Annotated[
        str, Parameter("native, or milp for equation 13 in PuLP.", choices=("native", "milp"))
    ] = "native"
    time_limit: Annotated[
        float, Parameter("Search for one word set, in nominal seconds.", 0, 10**9)
    ] = 120.0
    frequent_word_share: Annotated[
        float, Parameter("A word in more of the topics is frequent.", 0, 1)
    ] = 0.025
    max_frequent_words: Annotated[
        int, Parameter("A topic with more frequent words is a stop topic.", 0)
    ] = 5
    seed: common.Seed = 0

    def __post_init__(self) -> None:
        """Check the bounds that depend on other settings too."""
        super().__post_init__()
        require_between("min_edge_npmi", self.min_edge_npmi, -1, self.max_edge_npmi)
        require_between("min_set_size", self.min_set_size, self.topic_size, MAX_SET_SIZE)
        smallest = self.min_set_size or self.topic_size
        for name in ("max_set_size", "max_neg_set_size"):
            require_between(name, getattr(self, name), smallest, MAX_SET_SIZE)
        if max(self.pool_size, self.word_limit) >= TOPICS_PER_POOL * smallest:
            raise TopicscopeError(
                f"A pool may give at most {TOPICS_PER_POOL - 1} word sets. "
                "Lower --pool-size and --word-limit, or raise --min-set-size."
            )

    def settled(self, words: str, min_pair_count: int) -> "SettledSettings":
        defaults = DEFAULTS_BY_WORDS[words]
        min_set_size = self.min_set_size or self.topic_size
        chosen = {field.name: getattr(self, field.name) for field in fields(MiningSettings)}
        chosen |= {
            "words": words,
            "min_pair_count": min_pair_count,
            "min_set_size": min_set_size,
            "max_set_size": self.max_set_size or max(defaults["max_set_size"], min_set_size),
            "max_neg_set_size": self.max_neg_set_size or self.max_set_size or max(24, min_set_size),
        }
        if self.min_edge_npmi is None:
            chosen["min_edge_npmi"] = defaults["min_edge_npmi"]
        return SettledSettings(**chosen)


@dataclass(frozen=True, kw_only=True)
class SettledSettings(MiningSettings):
    """The hyper-parameters, with nothing left open."""

    words: str = ""
    min_pair_count: int = 0
    min_edge_npmi: float = 0.0
    min_set_size: int = 0
    max_set_size: int = 0
    max_neg_set_size: int = 0

    def set_size_limit(self, polarity: str) -> int:
        return self.max_neg_set_size if polarity == "neg" else self.max_set_size
