"""The map of a model: its broader themes by layers, the themes of one, and one theme."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.glossary import term
from topicscope.dashboards.components.markup import Html, href, join, show, tag
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run, shell
from topicscope.dashboards.components.text import count, heading, notice
from topicscope.dashboards.components.themes import theme_href, theme_sets
from topicscope.dashboards.pages.overview.atlas import atlas
from topicscope.dashboards.pages.overview.one_theme import draw_theme
from topicscope.dashboards.pages.overview.places_to_start import draw_places_to_start
from topicscope.warehouse.rows import Row

FURTHER_WORDS = slice(3, 9)


def draw_map(run: Run) -> None:
    sets = theme_sets(run)
    if not sets:
        command = shell("themes", run.model, "--run", run.run)
        notice(f"This run has no map yet. {command} groups its topics into themes.")
        draw_places_to_start(run)
        return
    chosen = controls.asked_among("set", sets, sets[0], resets=("theme", "group", "side", "layer"))
    source = {"run": run.run, "topic_set": chosen}
    if controls.asked("theme") or controls.asked("group"):
        themes = fetch("run_themes", **source)
        by_id = {theme["theme_id"]: theme for theme in themes.rows}
        theme_id = controls.asked_among("theme", list(by_id), None)
        group_id = controls.asked_among("group", themes.distinct("group_id"), None)
        if theme_id is not None:
            _trail(by_id[theme_id], with_group=True)
            draw_theme(by_id[theme_id])
            return
        if group_id is not None:
            _group([theme for theme in themes.rows if theme["group_id"] == group_id])
            return
    _groups(source, sets)
    draw_places_to_start(run)


def _map_href(source: Row, **more: object) -> str:
    return href("", run=source["run"], set=source["topic_set"], **more)


def _groups(source: Row, sets: list[str]) -> None:
    cells = fetch("group_layers", **source)
    sizes = {cell["group_id"]: len(cell["themes"]) for cell in cells.rows}
    others = [
        tag("a", name, href=_map_href(source | {"topic_set": name}))
        for name in sets
        if name != source["topic_set"]
    ]
    section(
        heading(
            f"{count(sum(sizes.values()), 'theme')}, under {count(len(sizes), 'broader one')}",
            "A ",
            term("theme"),
            " gathers like topics of many neurons. Click a row, or one of its further themes. "
            f"This is the set {source['topic_set']}",
            others and ["; there is also ", join(others, ", ")],
            ".",
        ),
        cells,
    )

    def link(cell: Row, side: str = "") -> str:
        return _map_href(source, group=cell["group_id"])

    def name(cell: Row) -> list[Html]:
        members = (
            tag("a.muted", each["word"], href=theme_href(source | each), title=each["name"])
            for each in cell["themes"]
            if each["word"] not in cell["name"].split(", ")
        )
        return [tag("a", tag("b", cell["name"]), href=link(cell)), join(members, " ")]

    show(atlas(cells.rows, "group_id", name, link))


def _trail(theme: Row, with_group: bool) -> None:
    steps = [tag("a", "All themes", href=_map_href(theme))]
    if with_group:
        steps.append(tag("a", theme["group_name"], href=_map_href(theme, group=theme["group_id"])))
    show(tag("nav.trail", steps))


def _group(themes: list[Row]) -> None:
    first = themes[0]
    words = {theme["theme_id"]: theme["words"] for theme in themes}
    cells = fetch(
        "theme_layers", run=first["run"], topic_set=first["topic_set"], theme_ids=[*words]
    )
    _trail(first, with_group=False)
    note = f"Its {count(len(themes), 'theme')}. Click one, or a cell for that layer's neurons."
    section(heading(first["group_name"], note), cells.about(words=first["group_name"]))

    def name(cell: Row) -> list[Html]:
        further = tag("span.muted", " ".join(words[cell["theme_id"]][FURTHER_WORDS]))
        return [tag("a", tag("b", cell["name"]), href=theme_href(cell)), further]

    def link(cell: Row, side: str) -> str:
        return theme_href(cell, side=side, layer=cell["layer"])

    show(atlas(cells.rows, "theme_id", name, link))
