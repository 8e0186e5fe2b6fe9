"""The settings of `mine`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.ranges import Range
from topicscope.ingest.engine.settings import Option
from topicscope.ingest.pools.settings import MiningSettings
from topicscope.warehouse.names import STARTER
from topicscope.warehouse.neurons import MAX_NEURONS


@dataclass(frozen=True)
class MineSettings(MiningSettings, common.RunSettings):
    model: common.ModelName
    corpus: common.CorpusName = STARTER
    _: KW_ONLY
    paths: Annotated[
        str | Sequence[str] | None, Option("Any of hi-c,hi-i,lo-c,lo-i. Default: all.")
    ] = None
    layers: common.Layers = None
    neurons: Annotated[Range | None, Option("Neurons, such as 0-99. Default: all.")] = None
    random_pools: Annotated[
        int | None,
        Option(
            "Pools of random words to compare with; 0 also skips p-values. "
            "Default: 50,000 for a whole model, and fewer for a slice.",
            low=0,
            high=MAX_NEURONS,
        ),
    ] = None
    # The matrix's hash identifies the run, wherever the file lies.
    directions: Annotated[
        Any,
        Option(
            "Mine the rows of this .safetensors or .npy matrix, or the features in a SAELens or "
            "sparsify folder.",
            flag_type=Path,
        ),
    ] = None
    scheduler: common.Scheduler = None
