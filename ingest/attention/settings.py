"""The settings of `attention` and `finetune`."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.ranges import Range, check_fits, parse_range
from topicscope.ingest.engine.settings import Option, Parameter

# The sums of pairs take 2 bytes x words x words for each layer: 10 GB for BERT at this size.
MAX_VOCABULARY_SIZE = 20_000
MAX_SIZES = 20  # Each is clustered for every layer, kind of vector and control.

Seed = Annotated[int, Parameter("Seed of every random step.", 0, 2**32 - 1)]
Precision = Annotated[
    str,
    Parameter(
        "float32, or bfloat16, which is quicker on hardware that has it.",
        choices=("float32", "bfloat16"),
    ),
]


@dataclass(frozen=True)
class AttentionSettings(common.RunSettings):
    model: common.ModelName
    corpus: common.CorpusName
    _: KW_ONLY
    k: Annotated[Range, Option("Numbers of clusters, such as 30,50,100.", flags=("-k",))] = 30
    layers: common.Layers = None
    vectors: Annotated[
        str | Sequence[str],
        Option("What to cluster: context, position or context,position. Both are stored."),
    ] = "context"
    token_budget: common.TokenBudget = 300_000
    max_tokens: Annotated[
        int | None, Parameter("Cut each document at this many tokens. Default: no cut.", 1)
    ] = None
    vocab_size: Annotated[
        int, Parameter("Take this many of the commonest words.", 2, MAX_VOCABULARY_SIZE)
    ] = 3_000
    precision: Precision = "float32"
    seed: Seed = 0
    scheduler: common.Scheduler = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fits(parse_range("k", self.k, low=1, high=MAX_VOCABULARY_SIZE), 1, MAX_SIZES)


@dataclass(frozen=True)
class FinetuneSettings(common.RunSettings):
    model: common.ModelName
    corpus: common.CorpusName
    out: Annotated[str | os.PathLike[str], Option("A new or empty folder for the tuned model.")]
    _: KW_ONLY
    token_budget: common.TokenBudget = 300_000
    max_tokens: Annotated[
        int, Parameter("Tokens to keep of a document: half from its start, half from its end.", 1)
    ] = 128
    epochs: Annotated[int, Parameter("Passes over the training documents.", 1, 1_000)] = 3
    batch_size: Annotated[int, Parameter("Documents in a step.", 1)] = 16
    learning_rate: Annotated[
        float,
        Parameter(
            "AdamW's peak, after a warm-up over a tenth of the steps. The head gets ten times as "
            "much.",
            0,
            1,
        ),
    ] = 5e-5
    precision: Precision = "float32"
    seed: Seed = 0
