"""Commands that mine neurons."""

from typing import Any

import typer

from topicscope.cli.options import WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows, say
from topicscope.ingest.mining.settings import MineSettings
from topicscope.ingest.zstm.settings import ZstmSettings

commands = typer.Typer()

SUMMARY = [
    "path",
    "polarity",
    "pools",
    "topics",
    "top1_npmi",
    "abstract_share",
    "significant_share",
]


@commands.command()
@flags_of(MineSettings)
def mine(warehouse: WarehousePath = None, **settings: Any) -> None:
    """Split a model's neurons into topics. A wider slice extends the same run.

    With --directions, the layer is only a label: --layers, or that of the autoencoder's hook, or
    else the last. An autoencoder is refused if its files name another model, or a hook outside the
    residual stream. Only its decoder is read, so no extra is needed.

    Limits: 5,000 tokens in a pool, 64 words in a word set, 100,000 words of the corpus that the
    model spells (see --max-words), and 10,000,000 directions or random pools.

    Example: topicscope mine gpt2 --paths hi-c --layers 10-11
    """
    summary = open_warehouse(warehouse).mine(**settings)
    say(f"Run {summary['run'][0]}")
    print_rows(summary.select(SUMMARY))


@commands.command()
@flags_of(ZstmSettings)
def zstm(warehouse: WarehousePath = None, **settings: Any) -> None:
    """Find a corpus's topics in the neurons that it activates, with no training.

    They name its subjects, but sort its documents poorly. For that, use baseline kmeans.

    Example: topicscope zstm gpt2 --corpus news -k 20
    """
    topics = open_warehouse(warehouse).zstm(**settings)
    print_rows(topics.select(["topic_set", "topic_id", "layer", "neuron", "polarity", "words"]))
