"""How to read the sources of a corpus. An option that is None is worked out from each source."""

from dataclasses import dataclass
from typing import Annotated

from topicscope.ingest.engine.settings import Parameter, Settings
from topicscope.warehouse.errors import TopicscopeError

FORMATS = ("text", "csv", "json")
DATE_ORDERS = ("dmy", "mdy", "ymd")
TOPIC_LAYOUTS = {"rows": "a topic a row", "columns": "a topic a column", "long": "a word a row"}
TEXT_UNITS = ("line", "paragraph", "message", "file")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Settings):
    text_column: Annotated[
        str | None,
        Parameter(
            "The column of text, by name or by number from 1. Default: text, or else the only "
            "one that holds prose or has a name such as body or review."
        ),
    ] = None
    label_column: Annotated[
        str | None,
        Parameter("The column of class labels, or none. Default: label, class or category."),
    ] = None
    id_column: Annotated[
        str | None,
        Parameter(
            "The column of document ids, or none. They must be unique. Default: document_id, id, "
            "doc_id or a pandas index; if those repeat or are missing, record numbers."
        ),
    ] = None
    split_column: Annotated[
        str | None,
        Parameter(
            "The column of splits, or none. Default: split or partition, or the names of files "
            "such as train.csv and test.csv that are given together."
        ),
    ] = None
    format: Annotated[
        str | None, Parameter("text, csv or json, where a file misleads.", choices=FORMATS)
    ] = None
    encoding: Annotated[
        str | None,
        Parameter(
            "Encoding of text files. Bad bytes then become U+FFFD, with a warning. Default: "
            "Unicode or Windows-1252, judged by the first megabyte that is not ASCII; damage "
            "after that is refused."
        ),
    ] = None
    delimiter: Annotated[
        str | None, Parameter("What separates the cells of a CSV file: a mark, or tab.")
    ] = None
    header: Annotated[
        bool | None, Parameter("Whether a table has column names.", flags=("--header/--no-header",))
    ] = None
    sheet: Annotated[str | None, Parameter("The sheet of a spreadsheet.")] = None
    text_unit: Annotated[
        str | None,
        Parameter(
            "line, paragraph, message of a chat or log, or file. Default: line; in a folder, file.",
            choices=TEXT_UNITS,
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '" \r\n'):
            raise TopicscopeError(f"delimiter takes one mark, or tab, not {self.delimiter!r}.")


def check_encoding(encoding: str | None) -> None:
    try:
        b"a".decode(encoding or "utf-8", "replace")
    except (LookupError, ValueError):
        raise TopicscopeError(
            f"Unknown encoding {encoding!r}. Try utf-8, utf-16, windows-1252 or shift-jis."
        ) from None
