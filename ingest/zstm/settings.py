"""The settings of `zstm`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.ranges import Range
from topicscope.ingest.engine.settings import AddedParameter, Option, Parameter
from topicscope.ingest.pools.settings import MiningSettings
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.neurons import MAX_NEURONS


@dataclass(frozen=True)
class ZstmSettings(MiningSettings, common.RunSettings):
    model: common.ModelName
    corpus: common.CorpusName
    k: Annotated[Range, Option("Topics to pick, or several numbers: 20,50.", flags=("-k",))] = 20
    _: KW_ONLY
    vote_share: Annotated[
        float | None,
        Parameter(
            "Mine the neurons with more votes than this share of the documents. "
            "Default: one that suits the documents' length.",
            low=0,
            high=10**9,
        ),
    ] = None
    random_share: Annotated[
        float | None,
        AddedParameter(
            "A control: read no text, and mine this share of the neurons, drawn at random. "
            "On GPT-2, their topics are as coherent as those of voted neurons.",
            0.001,
            1,
        ),
    ] = None
    votes_per_token: Annotated[int, Parameter("Votes of each token at each layer.", 1)] = 10
    max_tokens: Annotated[
        int | None, Parameter("Cut documents here. Default: read long ones in pieces.", 1)
    ] = None
    token_budget: common.TokenBudget = 300_000
    max_shared_words: Annotated[
        int, Parameter("Words that a topic may share with those picked before (epsilon).", 0)
    ] = 2
    random_pools: Annotated[int, Option("Pools of random words to test by.", 0, MAX_NEURONS)] = 0
    scheduler: common.Scheduler = None
    # A corpus is far smaller than Wikipedia. Its rare words make the tightest cliques, out of a few
    # documents, and its graph has few strong edges. So three defaults differ from those of `mine`.
    max_words: int | None = 3_000
    min_edge_npmi: Annotated[float | None, Parameter("Weakest edge of a star (theta).")] = 0.0
    max_set_size: Annotated[int | None, Parameter("Largest word set. Default: 16.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.random_share is not None and self.vote_share is not None:
            raise TopicscopeError("--random-share takes no vote. Leave out --vote-share.")
        if self.max_set_size is None:
            object.__setattr__(self, "max_set_size", max(16, self.min_set_size or self.topic_size))
