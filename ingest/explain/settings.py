"""The settings of `explain`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.ranges import Range
from topicscope.ingest.engine.settings import Option, Parameter
from topicscope.ingest.pools.settings import MAX_POOL_SIZE, MAX_SET_SIZE, MiningSettings
from topicscope.warehouse.names import STARTER

FEWEST_TOKENS = 256


@dataclass(frozen=True)
class ExplainSettings(common.RunSettings):
    model: common.ModelName
    corpus: Annotated[
        str | None, Parameter("The corpus to read. Default: the model writes its own text.")
    ] = None
    _: KW_ONLY
    layers: common.Layers = None
    neurons: Annotated[Range | None, Option("MLP neurons, such as 0-99. Default: all.")] = None
    # The autoencoder's hash identifies the run, wherever its files lie.
    directions: Annotated[
        Any,
        Option("Explain the features in this SAELens or sparsify folder instead.", flag_type=Path),
    ] = None
    token_budget: Annotated[
        int, Parameter("Tokens of text. A fifth is held out.", FEWEST_TOKENS, 2_000_000)
    ] = 100_000
    word_contexts: Annotated[
        int, Parameter("Held-out contexts that each word is set into, to test topics.", 1, 16)
    ] = 2
    reference: Annotated[
        str,
        Parameter("The corpus whose words and counts make topics, such as one in your language."),
    ] = STARTER
    pool_size: Annotated[
        int,
        Parameter(
            "Tokens in a pool of what a neuron writes. A pool of what it fires on has half as "
            "many words.",
            low=2,
            high=MAX_POOL_SIZE,
        ),
    ] = 900
    topic_size: Annotated[int, Parameter("Words in a topic.", 2, MAX_SET_SIZE)] = 10
    seed: common.Seed = 0
    scheduler: common.Scheduler = None

    @property
    def mining(self) -> MiningSettings:
        """The solver's settings. Shrinkage keeps a few rare words from making the best clique."""
        return MiningSettings(
            projection="centered",
            shrinkage=5,
            pool_size=self.pool_size,
            topic_size=self.topic_size,
            seed=self.seed,
        )
