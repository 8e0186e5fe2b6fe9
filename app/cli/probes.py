"""Asking a running model about a subject or a text. Nothing is stored."""

import itertools
import json
import sys
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer

from topicscope.cli.layout import fitting, indented
from topicscope.cli.options import Format, WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows, print_table, say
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

LINE_LETTERS = 54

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

    The text is from --examples or --corpus, or else the model writes it. --pairs measures the next
    word of some prompts too, and --out saves the edited model.

    Example: topicscope ablate gpt2 oxygen hydrogen
    """
    _print(open_warehouse(warehouse).ablate(**settings), style, _print_ablation)
    if settings["out"]:
        _hint(f"Saved the model without them in {settings['out']}.")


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
    """Say why a word comes next: the neurons and heads behind it, each tested by patching.

    --by write lists instead the neurons that write most at each token, with their topics.

    Example: topicscope trace gpt2 "The nurse said that" --next she --versus he --out circuit.svg
    """
    rows = open_warehouse(warehouse).trace(**settings)
    if details(rows)["kind"] == "writes":
        _print(rows, style, _print_writes)
        if "is_mined" in rows.column_names and not all(rows["is_mined"].to_pylist()):
            _hint("The run lacks some of these: `topicscope mine --paths hi-c,hi-i` adds them.")
        return
    _print(rows, style, _print_contributions)
    if details(rows)["figures"]["points_to_attention"] and not settings["heads"]:
        _hint("--heads lists them.")
    elif not details(rows)["circuit"]["has_twin"] and style == "table":
        _hint(
            "For a sharper answer, give a twin text with --against and a rival word with --versus."
        )
    if settings["out"]:
        _hint(f"Wrote the circuit to {settings['out']}.")


def _hint(text: str) -> None:
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def _print(rows: "pa.Table", style: str, lay_out: Callable[["pa.Table"], None]) -> None:
    """The rows, and their notes: under a table, and on stderr beside data."""
    notes = details(rows)["notes"]
    if style != "table":
        print_rows(rows, style)
        sys.stderr.writelines(f"{printable(note)}\n" for note in notes)
        return
    lay_out(rows)
    if notes:
        say()
    for note in notes:
        if note == details(rows).get("verdict"):
            say()
        indented(note, 0)


def _print_found(rows: "pa.Table") -> None:
    figures, noun = ("score", "fires", "writes"), details(rows)["noun"]
    cells = [
        {
            noun: _name(row),
            **{name: f"{row[name]:.2f}" for name in figures},
            "promotes": _about(row),
        }
        for row in rows.to_pylist()
    ]
    print_table(cells, figures)


def _print_contributions(rows: "pa.Table") -> None:
    noun, cells = details(rows)["noun"], []
    for row in rows.to_pylist():
        figures = {name: f"{row[name]:+z.3f}" for name in ("contribution", "measured")}
        if row["low"] is not None:
            figures["interval"] = f"{row['low']:+z.2f} to {row['high']:+z.2f}"
        about = {"label": row["label"] or ""} if noun == "head" else {"promotes": _about(row)}
        cells.append({noun: _name(row), **figures, "mostly at": quoted(row["token"]), **about})
    print_table(cells, ("contribution", "measured", "interval"))


def _name(row: Row) -> str:
    """As `show` and `--neurons` take it."""
    return f"{row['layer']}.{row.get('neuron', row.get('head'))}"


def _about(row: Row) -> tuple[str, ...]:
    """The tokens that a neuron promotes, over any label."""
    tokens = fitting(list(dict.fromkeys(map(quoted, row["promotes"]))), " ", LINE_LETTERS)
    return tokens, *textwrap.wrap(row["label"] or "", LINE_LETTERS)


def _print_ablation(rows: "pa.Table") -> None:
    print_rows(rows.drop_columns(["tokens", "hurt_most", "hurt_by"]))
    say()
    for row in (row for row in rows.to_pylist()[::2] if row["source"] != "pairs"):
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
    cells = [
        {
            "token": json.dumps(row["token"], ensure_ascii=False) if row["rank"] == 1 else "",
            "layer": row["layer"],
            "neuron": row["neuron"],
            "activation": f"{row['activation']:.2f}",
            "writes": f"{row['write_norm']:.2f}",
            "promotes": _topic(row),
        }
        for row in rows.to_pylist()
    ]
    print_table(cells, ("layer", "neuron", "activation", "writes"))


def _topic(row: Row) -> str:
    if row.get("words"):
        return " ".join(row["words"])
    return "(no topic)" if row.get("is_mined") else "(not mined)"
