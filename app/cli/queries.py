"""Commands that read the warehouse."""

from contextlib import closing
from typing import Annotated

import typer
from typer import Argument, Option

from topicscope.cli.explanation_text import print_activations, print_explanation, print_summary
from topicscope.cli.neuron_text import print_neuron, print_word_pools
from topicscope.cli.options import (
    Format,
    Layers,
    ModelName,
    RunChoice,
    WarehousePath,
    open_warehouse,
)
from topicscope.cli.output import MAX_TABLE_ROWS, print_batches, print_rows, say
from topicscope.cli.search_text import print_matches
from topicscope.warehouse.errors import TopicscopeError

commands = typer.Typer()


@commands.command()
def sql(
    query: Annotated[str, Argument(help="One SELECT.")],
    style: Format = "table",
    warehouse: WarehousePath = None,
) -> None:
    """Run a read-only query.

    CSV and JSON print rows as they come and hold the file until the last, so a pager that waits
    keeps jobs waiting. Commands that only read give up on a held file after two minutes.

    Example: topicscope sql "select words, npmi from neuron_topics order by npmi desc limit 5"
    """
    from topicscope.warehouse.query.console import run_select, stream_select

    database = open_warehouse(warehouse)._database
    if style == "table":
        print_rows(run_select(database, query, limit=MAX_TABLE_ROWS + 1))
    else:
        with closing(stream_select(database, query)) as batches:
            print_batches(batches, style)


@commands.command()
def show(
    model: ModelName,
    path: Annotated[
        str,
        Argument(
            metavar="LAYER.NEURON|PATH",
            help="An MLP neuron, such as 7.1201. Or fires, hi-c, hi-i, lo-c, lo-i or direction.",
        ),
    ],
    layer: Annotated[int | None, Argument(help="After a path: the layer, from 0.")] = None,
    neuron: Annotated[int | None, Argument(help="After a path: the neuron, from 0.")] = None,
    run: RunChoice = None,
    text: Annotated[
        str | None, Option(help="Run the model on this text: real and predicted activations.")
    ] = None,
    is_unfolded: Annotated[
        bool, Option("--all", help="Print the weak topics too, and every pattern and context.")
    ] = False,
    pools: Annotated[
        bool, Option("--pools", help="Print the word pools, and after a path the word sets.")
    ] = False,
    style: Format = "table",
    warehouse: WarehousePath = None,
) -> None:
    """Print what a neuron fires on and what it writes, or its topics on one path.

    `show gpt2 7.1201` reads a run of `explain`: the label and its score, the strongest contexts
    under the pattern that accounts for each, with the firing token in [[ ]], and the topics that
    passed their test. `show gpt2 hi-c 11 245` prints the topics of one path, from a run of `mine`
    if one has the neuron. CSV and JSON fold nothing away.

    Example: topicscope show gpt2 7.1201
    """
    opened = open_warehouse(warehouse)
    rows = opened.show(model, path, layer, neuron, run=run)
    if text is not None:
        if layer is not None:
            raise TopicscopeError("With --text, name the neuron as LAYER.NEURON, such as 7.1201.")
        [row] = rows.to_pylist()
        found = opened.activations(model, path, text, run=row["run"])
        if style != "table":
            print_rows(found, style)
        else:
            print_summary(row)
            print_activations(found, row["label_polarity"] or "pos")
    elif style != "table":
        print_rows(rows, style)
    elif layer is not None:
        print_neuron(rows, is_unfolded, pools)
    else:
        [row] = rows.to_pylist()
        print_explanation(row, is_unfolded)
        for own in row["paths"] if pools else ():
            print_word_pools(opened.show(model, own, row["layer"], row["neuron"], run=row["run"]))


@commands.command()
def search(
    words: Annotated[list[str], Argument(metavar="WORD...", help="Words, or a phrase.")],
    run: RunChoice = None,
    model: Annotated[
        str | None, Option(help="The model. Default: the most fully explained.")
    ] = None,
    paths: Annotated[
        str | None, Option(help="Any of fires,hi-c,hi-i,lo-c,lo-i,direction. Default: all.")
    ] = None,
    layers: Layers = None,
    polarity: Annotated[str | None, Option(help="pos or neg. Default: both.")] = None,
    limit: Annotated[int, Option(help="Neurons to print; in a run of mine, topics.")] = 20,
    style: Format = "table",
    warehouse: WarehousePath = None,
) -> None:
    """Find the neurons whose topics or patterns hold these words, best first.

    A class of tokens is found by any of its members. The words position, repetition, brackets and
    quotes find patterns of those kinds. Each neuron is read from the run of `explain` that read the
    most text, unless a run of `mine` has more of the neurons or paths asked for. Evidence comes
    first: topics that passed their test, and the patterns of neurons that they predict. What a
    neuron fires on or promotes comes before what it suppresses. Then a pattern with the whole
    phrase, more of the words, and strength decide. Among other mined topics, a neuron's own rank
    above stop topics and those that its layer repeats, and then by NPMI.

    Example: topicscope search volcano lava
    """
    rows = open_warehouse(warehouse).search(
        words, run=run, model=model, paths=paths, layers=layers, polarity=polarity, limit=limit
    )
    if style == "table":
        print_matches(rows)
    else:
        print_rows(rows, style)


@commands.command()
def status(style: Format = "table", warehouse: WarehousePath = None) -> None:
    """List the corpora, models and runs in the warehouse.

    Example: topicscope status -w gpt2.duckdb
    """
    opened = open_warehouse(warehouse)
    if opened.path.exists() or style != "table":
        print_rows(opened.status(), style)
    else:
        say(f"There is no warehouse at {opened.path} yet. `topicscope demo` makes one.")
