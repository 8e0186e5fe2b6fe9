"""Exporting, removing, and starting the dashboard."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from topicscope.cli.options import WarehousePath, open_warehouse
from topicscope.cli.output import print_rows
from topicscope.terminal import summary_last

commands = typer.Typer()
run_commands = typer.Typer(help="Remove runs.", no_args_is_help=True)
commands.add_typer(run_commands, name="run")

Cascade = Annotated[bool, Option("--cascade", help="Remove the runs that depend on it too.")]


@commands.command()
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder to write to.")],
    style: Annotated[
        Literal["parquet", "duckdb"],
        Option("--format", help="A Parquet file for each relation, or one smaller warehouse."),
    ] = "parquet",
    run: Annotated[list[str] | None, Option(help="Only this run. Repeatable.")] = None,
    corpus: Annotated[
        list[str] | None, Option(help="Only this corpus and its runs. Repeatable.")
    ] = None,
    model: Annotated[list[str] | None, Option(help="Only this model's runs. Repeatable.")] = None,
    relation: Annotated[
        list[str] | None, Option(help="Only this relation, however large. Repeatable.")
    ] = None,
    documents: Annotated[
        bool, Option(help="Without them, no text leaves but the words of exported topics.")
    ] = True,
    full: Annotated[
        bool, Option("--full", help="Include the largest relations, and every word and pair.")
    ] = False,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Clear and replace an earlier export. A warehouse that changed since is kept.",
        ),
    ] = False,
    warehouse: WarehousePath = None,
) -> None:
    """Write the warehouse, or chosen runs, to a folder, with a manifest of how each was made.

    A chosen run takes only the text that it needs. The last lines say whose text the export holds.

    manifest.json lists the files, the version of topicscope, each run's settings and status, each
    model's weights hash, each corpus's settings and, under text, whose text left. Files appear only
    when all are whole. Scores against wikipedia-starter come with any chosen run, and a run of
    themes brings the scores and topics of the runs that it maps.

    In Parquet, JSON columns are text, and a relation of over 20 million rows is left out, such as a
    whole model's pool_tokens, pool_words and neuron_topic_coherence. In a smaller warehouse, a
    corpus with over 2 million pairs, or whose text is withheld, is cut down to the words of the
    exported topics and word sets. It then has excerpt in its parameters, and jobs refuse the file.
    `assign` refuses the sets of a corpus whose text is withheld.

    Example: topicscope export results --model gpt2
    """
    with summary_last():
        files = open_warehouse(warehouse).export(
            folder,
            format=style,
            runs=run or (),
            corpora=corpus or (),
            models=model or (),
            relations=relation or (),
            documents=documents,
            full=full,
            overwrite=overwrite,
        )
        print_rows(files)


@run_commands.command()
def remove(
    names: Annotated[list[str], Argument(metavar="RUN...", help="The runs to remove.")],
    cascade: Cascade = False,
    warehouse: WarehousePath = None,
) -> None:
    """Remove runs with all their results, and shrink the file.

    A `verify` run depends on the runs whose topics it tested. Token pools and models go with the
    last run that uses them. What a job is working on cannot be removed. To give up an unfinished
    corpus, remove the run that `status` lists for it, such as "corpus add news".

    Example: topicscope run remove mine-gpt2-news
    """
    print_rows(open_warehouse(warehouse).remove_run(names, cascade=cascade))


@commands.command()
def compact(warehouse: WarehousePath = None) -> None:
    """Shrink the warehouse file to what it holds. Removing does this by itself.

    It needs room for a copy of the file. Readers and writers wait while that is made.

    Example: topicscope compact
    """
    open_warehouse(warehouse).compact()


@commands.command()
def dashboard(
    port: Annotated[
        int | None, Option(help="Port on 127.0.0.1. Default: the first free one from 8501.")
    ] = None,
    warehouse: WarehousePath = None,
) -> None:
    """Explore the warehouse in a browser.

    Prints the address and serves until Ctrl-C. Only this machine can connect, and only with the
    token in that address. Jobs can go on writing to the warehouse meanwhile.

    Example: topicscope dashboard --port 8600
    """
    with open_warehouse(warehouse).dashboard(port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        print("Open that address in a browser. Ctrl-C stops the dashboard.", file=sys.stderr)
        server.wait()
