"""Using a stored topic set."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from topicscope.cli.options import Format, Location, WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows
from topicscope.ingest.topic_sets.settings import AssignSettings

commands = typer.Typer()

SetName = Annotated[str, Argument(metavar="TOPIC_SET", help="The name of a topic set.")]


@commands.command()
@flags_of(AssignSettings)
def assign(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE...",
            help="New documents, in any form that corpus add reads. Default: the set's own.",
        ),
    ] = None,
    style: Format = "table",
    warehouse: WarehousePath = None,
    **settings: Any,
) -> None:
    """Give documents their topics under a stored set, with its own preprocessing and model.

    A document that is unlike the set's own has one row, with no topic.

    That test needs a corpus with ten or more stored documents, and a copy of one of those always
    keeps its topic. Records with no text are skipped and counted. A baseline that was fitted in
    format 5 kept no model, so fit it again to assign new documents.

    Example: topicscope assign news-k20-seed0 today.csv --wide --format csv
    """
    located = list(map(Location, sources)) if sources else None
    print_rows(open_warehouse(warehouse).assign(sources=located, **settings), style)


# Otherwise the outlier topic's id, -1, is taken for a flag.
@commands.command(context_settings={"ignore_unknown_options": True})
def rename(
    topic_set: SetName,
    topic_id: Annotated[int, Argument(metavar="TOPIC_ID", help="The topic's id in its set.")],
    name: Annotated[str, Argument(metavar="NAME", help="Its new name.")],
    style: Format = "table",
    warehouse: WarehousePath = None,
) -> None:
    """Give a topic a name of your own, which SQL, reports and the dashboard then show.

    Example: topicscope rename news-k20-seed0 3 "Ice hockey"
    """
    print_rows(open_warehouse(warehouse).rename(topic_set, topic_id, name), style)


@commands.command()
def report(
    topic_set: SetName,
    out: Annotated[Path, Option(help="The HTML file to write, or to replace.")],
    documents: Annotated[int, Option(help="Documents to quote for each topic. 0 quotes none.")] = 3,
    title: Annotated[str | None, Option(help="Its title. Default: Topics in CORPUS.")] = None,
    style: Format = "table",
    warehouse: WarehousePath = None,
) -> None:
    """Write a set's topics, with their sizes and short quotations, as one file to hand on.

    It works offline. Each document is counted under its strongest topic, or under No topic. A
    quotation has about 220 characters and no document id, and near repeats are left out. E-mail
    addresses, links, runs of seven digits or more and common forms of street address are masked.
    Names are not.

    Labels and kept columns show their 20 largest groups of five documents or more. A column is left
    out if its values average under five documents, as ids do, or are contact details. Dates go by
    the finest period that gives about 50 steps or fewer, of five documents on average, and periods
    with under five are left out.

    Example: topicscope report news-k20-seed0 --out news.html
    """
    import pyarrow as pa

    path = open_warehouse(warehouse).report(topic_set, out, documents=documents, title=title)
    print_rows(pa.table({"file": [str(path)], "bytes": [path.stat().st_size]}), style)
