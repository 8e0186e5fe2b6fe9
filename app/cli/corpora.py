"""`topicscope corpus ...`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from topicscope.cli.housekeeping import Cascade
from topicscope.cli.options import Location, WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows
from topicscope.ingest.corpora.settings import AddSettings, ImportSettings

if TYPE_CHECKING:
    import pyarrow as pa

commands = typer.Typer(help="Add, import and remove corpora.", no_args_is_help=True)


@commands.command()
@flags_of(AddSettings)
def add(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Files, folders, globs or hf://datasets/ paths: text, CSV, JSON, Parquet, xlsx, "
            "OCTIS, Wikipedia dumps or WikiExtractor output, compressed or not.",
        ),
    ],
    warehouse: WarehousePath = None,
    **settings: Any,
) -> None:
    """Read documents, and count the windows that hold each word and pair of words.

    A table's delimiter is the comma, semicolon, tab or bar that is on most lines. Up to three
    further header rows are skipped, if they have words where other rows have dates and numbers. In
    a folder, hidden files, READMEs, licences and metadata.csv are passed over. In a chat,
    placeholders such as `<Media omitted>` are skipped. JSON text in formatted pieces is joined.
    Spreadsheets, and JSON that is not one value a line, are read whole; other sources are streamed.

    A word is a run of letters in any script, in lower case, with accents composed and ligatures
    spelled plainly. Hyphens and apostrophes separate words, except an apostrophe between Cyrillic
    letters. A Korean syllable or Chinese character counts as two letters.

    A kept column holds dates if most of its values do, or if its name has a word such as date,
    time, year or created. Bare numbers (2024, 20240305, Unix time, a spreadsheet's day) are dates
    only under such a name. Month names must be English, and a month alone means its first day. An
    offset such as +02:00 or GMT+8 gives UTC, but a zone's name such as EST is ignored.

    Limits: 50 million characters in a document, 500 million in a file that is read whole, 64 levels
    of nesting, 1,000,000 words in the vocabulary, 10,000 words in a window (with --window 0,
    distinct words in a document) and 200 characters in a name.

    Example: topicscope corpus add news posts.parquet --text-column body
    """
    added = open_warehouse(warehouse).add_corpus(sources=list(map(Location, sources)), **settings)
    _print_corpora(added)


@commands.command("import")
@flags_of(ImportSettings)
def import_(warehouse: WarehousePath = None, **settings: Any) -> None:
    """Load count graphs in the format that Lim and Lauw publish (PreferredAI/topic-metrics).

    The folder holds vocab_count.pkl (each word's occurrences or id) and histogram.csv
    (length,documents). For window 10 it has 10/single.pkl (each id's windows) and 10/joint/ID.pkl
    (the windows that it shares with each other id), or else 10_single.pkl and 10/ID.pkl. The
    pickles are never run: anything but plain containers and numbers is refused.

    The counts are stored as they are. They can differ from those of `corpus add`, since
    topic-metrics lets unknown words keep their places in a window, and counts an empty document as
    one window.

    Example: topicscope corpus import wikipedia downloads/wiki --window 10 --min-pair-count 100
    """
    imported = open_warehouse(warehouse).import_corpus(**settings)
    _print_corpora(imported)


@commands.command()
def remove(
    name: Annotated[str, Argument(help="The corpus to remove.")],
    cascade: Cascade = False,
    warehouse: WarehousePath = None,
) -> None:
    """Remove a corpus with its documents and counts, and shrink the file.

    Example: topicscope corpus remove news --cascade
    """
    print_rows(open_warehouse(warehouse).remove_corpus(name, cascade=cascade))


def _print_corpora(corpora: "pa.Table") -> None:
    print_rows(corpora.drop_columns(["has_documents", "parameters", "created_at"]))
