"""Flags: those that a settings class gives a command, and those that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from typer import Argument, Option
from typer.models import ArgumentInfo

from topicscope.ingest.engine import settings as declared

if TYPE_CHECKING:
    from topicscope.api import Warehouse

Command = Callable[..., None]


def flags_of(settings: type[declared.Settings]) -> Callable[[Command], Command]:
    """Give a command that ends in **settings an argument or a flag for each field of the class."""

    def decorate(command: Command) -> Command:
        defaults = inspect.signature(settings).parameters
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            defaults[name].replace(annotation=_flag(name, *declaration))
            for name, declaration in settings.options().items()
        ]
        flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in (*added, *own)]
        flags.sort(key=lambda flag: not isinstance(get_args(flag.annotation)[1], ArgumentInfo))
        vars(command).update(__signature__=inspect.Signature(flags), settings=settings)
        command.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return command

    return decorate


def _flag(name: str, kind: Any, option: declared.Option) -> Any:
    """The annotation that Typer reads. A field that takes several types is typed as text."""
    kinds = [each for each in get_args(kind) or [kind] if each is not type(None)]
    typed = option.flag_type or (kinds[0] if len(kinds) == 1 else str)
    if option.is_argument:
        return Annotated[typed, Argument(metavar=name.upper(), help=option.help)]
    flags = option.flags or [f"--{name.replace('_', '-')}"]
    return Annotated[typed, Option(*flags, help=option.help)]


WarehousePath = Annotated[
    Path | None,
    Option(
        "--warehouse",
        "-w",
        help="The warehouse file. Default: $TOPICSCOPE_WAREHOUSE, then topicscope.duckdb.",
    ),
]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A hub name, name@revision or a folder.")]
RunChoice = Annotated[
    str | None, Option("--run", help="The run. Default: the widest, then the one on most text.")
]
Layers = Annotated[str | None, Option(help="Layers, from 0, such as 0,3,5-7. Default: all.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1, mps. Default: the best present.")]
Format = Annotated[Literal["table", "csv", "json"], Option("--format", help="How to print rows.")]


class Location(str):
    """A path as it was typed. A str could be taken for a document, and Path rewrites hf://."""

    def __fspath__(self) -> str:
        return str(self)


def open_warehouse(path: Path | None) -> "Warehouse":
    from topicscope.api import Warehouse

    return Warehouse(path)
