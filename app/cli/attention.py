"""Attention clusters and fine-tuning."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from topicscope.cli.options import (
    Device,
    Format,
    ModelName,
    WarehousePath,
    flags_of,
    open_warehouse,
)
from topicscope.cli.output import print_rows
from topicscope.ingest.attention.settings import AttentionSettings, FinetuneSettings

commands = typer.Typer()


@commands.command()
@flags_of(AttentionSettings)
def attention(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Cluster a corpus's words by the attention of an encoder such as BERT, layer by layer.

    Each layer and k gives a topic set, beside three controls: k-means, uniform attention and
    random words. Repeating the command with another -k or --vectors runs no model.

    A new layer takes another pass of the model, which costs about as much for one layer as for all.
    For V words and L layers, the running sums take 2V^2(L + 1) + 2,048VL bytes: 0.3 GB for BERT by
    default, and 2.8 GB at 10,000 words. One command takes at most 20 values of k.

    Example: topicscope attention distilbert-base-uncased --corpus news -k 30,50
    """
    scores = open_warehouse(warehouse).attention(**settings)
    print_rows(scores, style)


@commands.command()
def word_weights(
    model: ModelName,
    text: Annotated[str, Argument(metavar="TEXT", help="A sentence, or several.")],
    layer: Annotated[
        int | None, Option(help="The layer, from 0. Default: the last but one.")
    ] = None,
    corpus: Annotated[
        str | None, Option(help="Take the LDA and NMF sets of this corpus. Default: of any.")
    ] = None,
    lda: Annotated[str | None, Option(help="An LDA topic set. Default: the latest.")] = None,
    nmf: Annotated[str | None, Option(help="An NMF topic set. Default: the latest.")] = None,
    device: Device = None,
    style: Format = "table",
    warehouse: WarehousePath = None,
) -> None:
    """Show the mean attention that each word receives, beside its highest LDA and NMF weight.

    A word's attention is what its pieces receive from all tokens of their sentence, over all heads.
    A word that a set does not model has no weight there. Nothing is stored.

    Example: topicscope word-weights bert-base-uncased "The effects are good." --layer 10
    """
    weights = open_warehouse(warehouse).word_weights(
        model, text, layer=layer, corpus=corpus, lda=lda, nmf=nmf, device=device
    )
    print_rows(weights, style)


@commands.command()
@flags_of(FinetuneSettings)
def finetune(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Train an encoder on a corpus's labels, and keep its best epoch.

    30% of the documents are held out: half choose the epoch, and half measure its accuracy.
    The folder is an ordinary transformers model, which `attention` takes.

    The split is seeded, and ignores any split of the corpus. The folder's finetune.json has the
    settings, epoch_accuracies, accuracy and test_documents. Another --out with the same settings is
    the same run. A run from format 5 has no test_documents: the same documents chose the epoch and
    measured it, so its accuracy reads slightly high.

    Example: topicscope finetune distilbert-base-uncased --corpus reviews --out tuned
    """
    report = open_warehouse(warehouse).finetune(**settings)
    print_rows(report, style)
