"""The command line: thin commands over the Python API."""

import atexit
import errno
import gc
import os
import sys
from typing import NoReturn

import typer

from topicscope.cli import (
    attention,
    corpora,
    demo,
    explain,
    housekeeping,
    mining,
    probes,
    queries,
    themes,
    topic_sets,
    topics,
    verification,
)
from topicscope.cli.overview import SectionedGroup
from topicscope.terminal import print_any_text, printable
from topicscope.warehouse.errors import TopicscopeError, first_line

app = typer.Typer(
    name="topicscope",
    cls=SectionedGroup,
    help="Explain the neurons of a language model, and test each claim.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.add_typer(corpora.commands, name="corpus")
GROUPS = (
    demo,
    explain,
    probes,
    themes,
    queries,
    mining,
    topic_sets,
    topics,
    attention,
    verification,
    housekeeping,
)
for group in GROUPS:
    app.add_typer(group.commands)

INTERRUPTED = 130
RESUME = "Finished work is kept: repeat the command to go on."


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Whatever the user can put right ends in one line, not a traceback."""
    if arguments is None:
        print_any_text()
        _spare_the_collector()
    try:
        app(arguments)
    except SystemExit as stop:
        if stop.code == INTERRUPTED and arguments is None:
            _stop_at_once()
        raise
    except TopicscopeError as error:
        _fail(str(error))
    except MemoryError:
        _fail(f"Out of memory. {RESUME}")
    except Exception as error:
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EFBIG)):
            _fail(f"The disk is full: {first_line(error)}. Free some space. {RESUME}")
        if isinstance(error, OSError):
            _fail(first_line(error))
        raise


def _spare_the_collector() -> None:
    """Its sweeps over imported modules, and again at exit, take a third of a quick command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _stop_at_once() -> NoReturn:
    """Python would wait for the running shards, which can take minutes, and then drop them."""
    print(f"Stopped. {RESUME}", file=sys.stderr, flush=True)
    os._exit(INTERRUPTED)


def _fail(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(1)
