"""The themes that each model of a comparison has more of."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import GREY, bar, captioned, grid
from topicscope.dashboards.components.markup import show, tag
from topicscope.dashboards.components.reading import Result, fetch
from topicscope.dashboards.components.text import count, heading, notice
from topicscope.dashboards.components.themes import theme_href
from topicscope.dashboards.components.topic_lists import more_link, rows_wanted
from topicscope.warehouse.rows import Row

ANY = "any"
SIDES = {ANY: "Either side", "fires": "Fires on", "writes": "Writes"}
DEPTHS = {ANY: "Any depth", "all": "Whole", "early": "Early", "middle": "Middle", "late": "Late"}
SHOWN_THEMES = 10


def draw_differences(pair: list[Row], toolbar: DeltaGenerator) -> None:
    with toolbar:
        chosen = {
            "side": controls.switch("Side", "side", SIDES),
            "depth": controls.switch("Layers", "depth", DEPTHS),
        }
    filters = {name: None if value == ANY else value for name, value in chosen.items()}
    topic_set = pair[0]["topic_set"]
    [tested] = fetch("tested_themes", topic_set=topic_set).rows
    if not tested["themes"]:
        notice("No theme was tested. The other tabs match their layers and neurons.")
        return
    settings = {"topic_set": topic_set, "limit": rows_wanted(SHOWN_THEMES), **filters}
    found = [fetch("theme_differences", run=side["run"], **settings) for side in pair]
    top = max((share for each in found for share in each.column("share")), default=0)
    note = (
        "A share is of the explained neurons at that depth; grey is the other model's. Each theme "
        "shows where it differs most surely, with a 95% interval. The false-discovery rate is 5%."
    )
    if tested["untested"]:
        left_out = count(tested["untested"], "theme")
        note += f" Not tested, since the tokenisers spell them too differently: {left_out}."
    show(tag("p.notes", note))
    for column, side, themes in zip(st.columns(2, gap="large"), pair, found, strict=True):
        with column:
            _more_of(side, themes, tested["themes"], top)


def _more_of(side: Row, themes: Result, tested: int, top: float) -> None:
    total = next(iter(themes.column("themes_in_all")), 0)
    section(heading(f"More in {side['name']}", f"{total:,} of {count(tested, 'theme')}."), themes)
    rows = (
        [
            captioned(row["name"], _where(row), theme_href(row, side=row["side"]), ".wraps"),
            [bar(row["share"], top, ".1%"), bar(row["other_share"], top, ".1%", GREY)],
            tag(
                "small",
                f"{100 * row['difference_low']:+.1f} to {100 * row['difference_high']:+.1f}",
            ),
        ]
        for row in themes.rows
    )
    if total:
        table = grid(["Theme", "Share of neurons", "Points more"], rows, ".links.shares")
        show(table, more_link("compare", len(themes.rows), total))


def _where(row: Row) -> str:
    return f"{SIDES[row['side']].lower()} it, in {row['depth']} layers"
