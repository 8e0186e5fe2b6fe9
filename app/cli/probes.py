"""Asking a running model about a subject or a text. Nothing is stored."""

import itertools
import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer

from topicscope.cli.layout import fitting, indented, line_width, visible
from topicscope.cli.options import Format, WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows, say
from topicscope.ingest.probes.settings import (
    AblateSettings,
    FindSettings,
    SteerSettings,
    TraceSettings,
)
from topicscope.terminal import printable
from topicscope.warehouse.query.wording import quoted
from topicscope.warehouse.results import details
from topicscope.warehouse.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

MARGIN = 9

commands = typer.Typer()


@commands.command()
@flags_of(FindSettings)
def find(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """List the MLP neurons that both fire on a subject and write it. Needs nothing mined.

    Example: topicscope find gpt2 oxygen hydrogen
    """
    _print(open_warehouse(warehouse).find(**settings), style, _print_found)


@commands.command()
@flags_of(AblateSettings)
def ablate(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Remove neurons, and measure the loss on a subject and elsewhere, beside random neurons.

    The text is from --examples or --corpus, or else the model writes it.

    Example: topicscope ablate gpt2 oxygen hydrogen
    """
    _print(open_warehouse(warehouse).ablate(**settings), style, _print_ablation)


@commands.command()
@flags_of(SteerSettings)
def steer(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Continue a prompt plainly, and with a subject's neurons turned up or down.

    Example: topicscope steer gpt2 "Yesterday I" --toward "oxygen hydrogen"
    """
    _print(open_warehouse(warehouse).steer(**settings), style, _print_samples)


@commands.command()
@flags_of(TraceSettings)
def trace(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """List the MLP neurons that make a text's next token likely, or that write most at each token.

    A mined model is ranked by write, with topics, unless --next or --by says otherwise.

    Example: topicscope trace gpt2 "The doctor treated the infection with" --next antibiotics
    """
    rows = open_warehouse(warehouse).trace(**settings)
    is_by_write = "write_norm" in rows.column_names
    _print(rows, style, _print_writes if is_by_write else _print_contributions)
    if "is_mined" in rows.column_names and not all(rows["is_mined"].to_pylist()):
        hint = "The run lacks some of these neurons: `topicscope mine --paths hi-c,hi-i` adds them."
        print(hint, file=sys.stderr)
    if "is_mined" in rows.column_names and style == "table" and not settings["by"]:
        print("--by contribution ranks by the effect on the next token.", file=sys.stderr)


def _print(rows: "pa.Table", style: str, print_table: Callable[["pa.Table"], None]) -> None:
    """The rows, and their notes: under a table, and on stderr beside data."""
    notes = details(rows)["notes"]
    if style != "table":
        print_rows(rows, style)
        sys.stderr.writelines(f"{printable(note)}\n" for note in notes)
        return
    print_table(rows)
    if notes:
        say()
    for note in notes:
        indented(note, 0)


def _print_found(rows: "pa.Table") -> None:
    def figures(row: Row) -> str:
        return f"{row['score']:6.2f} {row['fires']:6.2f} {row['writes']:6.2f}"

    _print_neurons(rows, " score  fires writes", figures)


def _print_contributions(rows: "pa.Table") -> None:
    def figures(row: Row) -> str:
        measured = "" if row["measured"] is None else f"{row['measured']:.3f}"
        return f"{row['contribution']:12.3f} {measured:>8}  {visible(quoted(row['token'])):14}"

    _print_neurons(rows, f"contribution measured  {'mostly at':14}", figures)


def _print_neurons(rows: "pa.Table", header: str, figures: Callable[[Row], str]) -> None:
    """A line for each neuron, named as `show` and `--neurons` take it, over its label."""
    say(f"{'neuron':{MARGIN}}{header}  promotes")
    for row in rows.to_pylist():
        lead = f"{row['layer']}.{row['neuron']}".ljust(MARGIN) + figures(row) + "  "
        tokens = list(dict.fromkeys(map(quoted, row["promotes"])))
        say(lead + fitting(tokens, " ", line_width() - len(lead)))
        indented(row["label"] or "", MARGIN + 1)


def _print_ablation(rows: "pa.Table") -> None:
    print_rows(rows.drop_columns(["tokens", "hurt_most", "hurt_by"]))
    say()
    for row in rows.to_pylist()[::2]:
        hurt = zip(row["hurt_most"], row["hurt_by"], strict=True)
        listed = ", ".join(f"{quoted(token)} +{nats:.1f}" for token, nats in hurt)
        indented(listed or "nothing", 4, f"Hurt most in {row['text']} text: ")


def _print_samples(rows: "pa.Table") -> None:
    prompt = details(rows)["prompt"]
    for is_steered, samples in itertools.groupby(rows.to_pylist(), lambda row: row["is_steered"]):
        print("\nSteered" if is_steered else "Plain")
        for row in samples:
            indented(prompt + row["text"], 5, f"{row['sample']:3}")


def _print_writes(rows: "pa.Table") -> None:
    say("    layer neuron activation  writes  promotes")
    for _, group in itertools.groupby(rows.to_pylist(), key=lambda row: row["position"]):
        neurons = list(group)
        say(json.dumps(neurons[0]["token"], ensure_ascii=False))
        for row in neurons:
            place = f"{row['layer']:9} {row['neuron']:6}"
            say(f"{place} {row['activation']:10.2f} {row['write_norm']:7.2f}  {_topic(row)}")


def _topic(row: Row) -> str:
    if row.get("words"):
        return " ".join(row["words"])
    return "(no topic)" if row.get("is_mined") else "(not mined)"
