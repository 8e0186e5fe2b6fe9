"""The map of a model, and two models side by side."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import typer

from topicscope import sql
from topicscope.cli.layout import indented
from topicscope.cli.options import Format, WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows, print_table, say
from topicscope.ingest.themes.settings import CompareSettings, ThemeSettings
from topicscope.warehouse.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

    from topicscope.api import Warehouse

commands = typer.Typer()

SHOWN_THEMES = 12
SHOWN_DIFFERENCES = 8


@commands.command()
@flags_of(ThemeSettings)
def themes(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Group an explained model's topics into themes: a map of what it holds.

    Themes are a topic set, so `rename` names them, and scores and export work on them.

    The broader themes are a second set, NAME-groups. `explain` ends by making the set themes-MODEL,
    and makes it again when its run is extended. A set that you asked for, or renamed a theme in,
    stays as it is.

    Example: topicscope themes gpt2
    """
    opened = open_warehouse(warehouse)
    rows = opened.themes(**settings)
    if style == "table":
        _print_themes(opened, rows)
    else:
        print_rows(rows, style)


@commands.command()
@flags_of(CompareSettings)
def compare(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Find the themes that one model has more of, and which layers correspond.

    The same model twice compares two of its runs of `explain`.

    Example: topicscope compare gpt2 distilgpt2
    """
    opened = open_warehouse(warehouse)
    rows = opened.compare(**settings)
    if style != "table":
        print_rows(rows, style)
        return
    latest = "select run from runs where kind = 'compare' order by updated_at desc limit 1"
    name = (rows["topic_set"] if len(rows) else opened.sql(latest)["run"])[0].as_py()
    _print_heading(opened, name)
    _print_differences(rows.to_pylist())
    _print_layers(opened.sql(sql.query("closest_layers"), [name]).to_pylist())
    say()
    say("In SQL: theme_differences, layer_counterparts and neuron_counterparts.")


def _print_heading(warehouse: "Warehouse", topic_set: str) -> None:
    rows = warehouse.sql(sql.query("theme_summary"), {"topic_set": topic_set}).to_pylist()
    indented(
        "Set {topic_set}: {themes} themes under {groups} broader ones. They hold {held_share:.0%} "
        "of {supported_topics:,} supported topics.".format_map(rows[0]),
        0,
    )
    for row in rows:
        indented(
            "{model} (run {run}): {themed_share:.0%} of {neurons:,} neurons hold a theme, and "
            "{superposed_share:.0%} hold themes of several groups.".format_map(row),
            0,
        )


def _print_themes(warehouse: "Warehouse", themes: "pa.Table") -> None:
    rows = themes.to_pylist()
    _print_heading(warehouse, rows[0]["topic_set"])
    say()
    headers = {
        "theme_id": "id",
        "name": "The largest themes",
        "firing_neurons": "neurons that fire on it",
        "writing_neurons": "that write it",
    }
    print_rows(themes[:SHOWN_THEMES].select(list(headers)).rename_columns(headers))
    say()
    say("The broader themes, each with the first words of the themes under it")
    groups = defaultdict(list)
    for row in rows:
        groups[row["group_id"]].append(row["words"][0])
    for group_id, words in sorted(groups.items()):
        indented(" ".join(words), 7, f"{group_id:5}")
    say()
    say("In SQL: themes, theme_layers, neuron_themes, neuron_theme_counts and theme_overlap.")


def _print_differences(rows: list[Row]) -> None:
    if not rows:
        return
    first = rows[0]
    kind = "run" if first["model_a"] == first["model_b"] else "model"
    for own, other, sign in (("a", "b", 1), ("b", "a", -1)):
        surest: dict[int, Row] = {}
        for row in rows:
            if row["is_different"] and sign * row["difference"] > 0:
                surest.setdefault(row["theme_id"], row)
        say()
        say(f"Themes that {first[f'{kind}_{own}']} has more of: {len(surest) or 'none'}")
        shown = [_difference(row, own, other) for row in surest.values()][:SHOWN_DIFFERENCES]
        print_table(shown, figures=("share", "against"))
    say()
    say("Shares are of the neurons at that depth. Intervals are 95%; the false-discovery rate, 5%.")
    if untested := {row["theme_id"] for row in rows if row["is_different"] is None}:
        say(f"Themes not tested, since the tokenisers spell them too differently: {len(untested)}")


def _difference(row: Row, own: str, other: str) -> Row:
    sign = 1 if own == "a" else -1
    low, high = sorted(100 * sign * row[f"difference_{end}"] for end in ("low", "high"))
    return {
        "theme": row["name"],
        "side": row["side"],
        "depth": row["depth"],
        "share": f"{row[f'share_{own}']:.1%}",
        "against": f"{row[f'share_{other}']:.1%}",
        "points more": f"{low:+.1f} to {high:+.1f}",
    }


def _print_layers(rows: list[Row]) -> None:
    say()
    if not rows:
        say("No neuron has a counterpart.")
        return
    first = rows[0]
    say("Where the neurons of {run} have their counterparts in {other_run}".format_map(first))
    if first["searched_share"] < 1:
        say(f"Only the explained {first['searched_share']:.0%} of its neurons were searched.")
    table = [
        {
            "layer": row["layer"],
            "to layer": row["other_layer"],
            "share": f"{row['share']:.0%}",
            "with the same number": f"{row['same_number_neurons']:,}",
            "similarity": f"{row['similarity']:.2f}",
        }
        for row in rows
    ]
    print_table(table, figures=table[0])
