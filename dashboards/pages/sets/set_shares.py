"""One topic set: how its topics are spread over labels, kept columns and time."""

import streamlit as st

from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.markup import show, tag
from topicscope.dashboards.components.reading import database, fetch
from topicscope.dashboards.components.runs import shell
from topicscope.dashboards.components.text import notice, sentence
from topicscope.dashboards.components.topic_lists import set_href
from topicscope.dashboards.pages.sets import shares
from topicscope.dashboards.pages.sets.report import render_report
from topicscope.warehouse.rows import Row

MAX_TOPICS = 100


def draw_shares(topic_set: Row) -> None:
    name = topic_set["topic_set"]
    topics = fetch("set_outline", topic_set=name, corpus=topic_set["corpus"]).rows
    links = {
        row["topic_id"]: tag("a", tag("b", row["topic_id"]), " ", row["name"], href=set_href(row))
        for row in topics[:MAX_TOPICS]
    }
    keys = {"topic_set": name, "corpus": topic_set["source_corpus"], "least": shares.LEAST_GROUP}
    groups, times = fetch("group_shares", **keys), fetch("time_shares", **keys)
    by_group = list(shares.by_group(groups.rows, links))
    over_time = list(shares.over_time(times.rows, links))
    if not (by_group or over_time):
        notice(
            f"Corpus {keys['corpus']} has no labels, kept columns or dates that divide it into "
            f"groups of {shares.LEAST_GROUP} documents or more. `corpus add` takes them with "
            "`--label-column` and `--keep-column`."
        )
    elif len(topics) > MAX_TOPICS:
        notice(f"Only the {MAX_TOPICS} largest of {len(topics):,} topics are drawn.", "warning")
    if topic_set["corpus"] != topic_set["source_corpus"]:
        notice(f"Shares are of the documents of {keys['corpus']}, which the set was made from.")
    for result, parts in ((groups, by_group), (times, over_time)):
        for place, (heading, table) in enumerate(parts):
            if place:
                show(heading)
            else:
                section(heading, result)
            show(table)
    wide = shell("assign", name, "--wide", "--format", "csv")
    show(tag("p.muted", sentence(f"{wide} gives the weights with one row for each document.")))


def offer_report(topic_set: str) -> None:
    warehouse = database()

    def render() -> str:
        with warehouse.read() as connection:
            return render_report(connection, topic_set)

    st.download_button(
        "Report",
        render,
        file_name=f"{topic_set}.html",
        mime="text/html",
        on_click="ignore",
        icon=":material/download:",
        help="This set as one HTML file that works offline.",
    )
