"""How long each page of the dashboard takes, and how much memory the server does.

python -m benchmarks.dashboard WAREHOUSE [--quick]

Give it a warehouse with a whole model explained or mined. A page's time is the server's, with no
result cached, from opening the file to its last element. "First rows" is then tried on every view,
within the console's limits. Memory needs chromium on PATH.
"""

import argparse
import os
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
import streamlit as st
from streamlit.testing.v1 import AppTest

from benchmarks import browser
from benchmarks.harness import print_table
from topicscope import Warehouse
from topicscope.dashboards import site
from topicscope.dashboards.components.markup import href

Visit = tuple[str, dict[str, Any]]


def visits(warehouse: Warehouse, neurons: int) -> dict[str, list[Visit]]:
    """By page: its heavier views, on the run with the most pools and a seeded sample of neurons."""
    topics = warehouse.sql(
        """
        select run, path, layer, neuron, words
        from neuron_topics
        where
            rank = 1 and is_supported is not false
            and run = (select mode(run) from pools where path <> 'random')
        order by hash(topic_id)
        limit ?
        """,
        [neurons],
    ).to_pylist()
    used = "select concept_id from neuron_patterns group by all order by count(*) desc, 1 limit ?"
    concepts = warehouse.sql(used, [neurons])["concept_id"].to_pylist() or [0]
    words = [topic.pop("words") for topic in topics]
    run = {"run": topics[0]["run"]}
    cell = {name: topics[0][name] for name in ("run", "path", "layer")}
    return {
        "overview": [("overview", run)],
        "overview, layers": [("overview", {**run, "view": "layers"})],
        "overview, a layer open": [("overview", cell)],
        "overview, a theme open": [
            ("overview", {**run, "theme": theme}) for theme in range(neurons)
        ],
        "search": [("search", {**run, "words": " ".join(some[:2])}) for some in words],
        "search, misspelt": [("search", {**run, "words": f"{words[0][0]}x"})],
        "neuron": [("neuron", topic) for topic in topics],
        "neuron, all topics": [("neuron", {**topic, "view": "topics"}) for topic in topics],
        "concepts": [("concepts", {})],
        "concepts, one open": [("concepts", {"concept": concept}) for concept in concepts],
        "trace, before a text": [("trace", run)],
        **{f"compare, {view}": [("compare", {"view": view})] for view in ("themes", "layers")},
        "compare, one neuron": [("compare", topic) for topic in topics],
        **{
            f"sets, {view}": [("sets", {**run, "view": view})]
            for view in ("ranking", "topics", "shares", "overlap")
        },
        "attention": [("attention", {})],
        "sql": [("sql", {})],
    }


def draw(page: str, parameters: dict[str, Any]) -> AppTest:
    """One page of the warehouse in $TOPICSCOPE_WAREHOUSE, drawn without a browser."""
    script = f"from topicscope.dashboards.site import draw_page\ndraw_page({page!r})"
    app = AppTest.from_string(script, default_timeout=browser.PATIENCE_MS / 1000)
    app.query_params = {name: str(value) for name, value in parameters.items()}
    return app.run()


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def page_seconds(visit: Visit) -> np.ndarray:
    """The wall and CPU time that the server spends on a page."""
    spent = np.zeros(2)
    draw_page = site.draw_page

    def timed(name: str) -> None:
        started = clocks()
        draw_page(name)
        spent[:] = clocks() - started

    st.cache_data.clear()
    with mock.patch.object(site, "draw_page", timed):
        if failure := draw(*visit).exception:
            raise RuntimeError(f"{visit} failed: {failure[0].message}")
    return spent


def try_first_rows(warehouse: Warehouse) -> None:
    views = warehouse.sql("select view_name from duckdb_views() where not internal order by 1")
    outcomes: dict[str, list[str]] = {"Rows": [], "No rows": [], "Failed": []}
    for view in views["view_name"].to_pylist():
        shown = draw("sql", {"peek": view}).dataframe
        outcome = "Failed" if not shown else "Rows" if len(shown[0].value) else "No rows"
        outcomes[outcome].append(view)
    print(f"First rows: {len(outcomes.pop('Rows'))} of {len(views)} views gave some.")
    for outcome, names in outcomes.items():
        print(f"{outcome}: {', '.join(names) or 'none'}")


def peak_megabytes(warehouse: Warehouse, everything: list[Visit]) -> float:
    """The server's highest resident memory while a browser goes through the pages."""
    with warehouse.dashboard(port=0) as server, browser.open_browser() as chromium:
        tab = browser.new_tab(chromium)
        for page, parameters in everything:
            tab.goto(server.url + href("" if page == "overview" else page, **parameters))
            browser.wait_for_page(tab, page)
        status = Path(f"/proc/{server.pid}/status")
        if status.exists():
            return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        return psutil.Process(server.pid).memory_info().rss / 1e6  # No peak is kept here.


def main(path: Path, quick: bool = False) -> None:
    warehouse = Warehouse(path)
    planned = visits(warehouse, neurons=1 if quick else 3)
    repeats = 1 if quick else 3
    rows = []
    with mock.patch.dict(os.environ, TOPICSCOPE_WAREHOUSE=str(warehouse.path)):
        for name, views in planned.items():
            if not quick:  # Its modules are imported once in a server's life.
                draw(*views[0])
            seconds = [page_seconds(view) for view in (views * repeats)[:repeats]]
            figures = [*np.median(seconds, axis=0), *np.max(seconds, axis=0)]
            rows.append([name, *(f"{figure:.2f}" for figure in figures)])
        headers = ["Page", "Median wall, s", "Median CPU, s", "Worst wall, s", "Worst CPU, s"]
        print_table(headers, rows)
        if not quick:
            try_first_rows(warehouse)
    if not quick and browser.CHROMIUM:
        everything = [view for views in planned.values() for view in views]
        peak = peak_megabytes(warehouse, everything)
        print(f"Server's peak memory over {len(everything)} visits: {peak:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, metavar="WAREHOUSE")
    parser.add_argument("--quick", action="store_true", help="one visit a page, and nothing else")
    main(**vars(parser.parse_args()))
