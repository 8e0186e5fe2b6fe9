"""A neuron's description laid out in HTML, for its page and for notebooks."""

import itertools
from collections.abc import Callable, Sequence

from topicscope.dashboards.components.figures import card, chips, fold, heat
from topicscope.dashboards.components.markup import Html, flag, href, join, tag
from topicscope.dashboards.components.shading import TINTS, contexts_grid
from topicscope.dashboards.components.text import heading
from topicscope.warehouse.query.description import Description, Figure, Section
from topicscope.warehouse.query.wording import capitalized, count
from topicscope.warehouse.rows import Row


def summary(name: Html, described: Description) -> Html:
    """A neuron's name and label, beside how well it is explained."""
    words = [tag("p.label", described.label), (tag("p.muted", each) for each in described.caveats)]
    figures = tag("div.figures", map(_figure, described.figures))
    return tag("div.summary", tag("div", name, words), figures)


def _figure(figure: Figure) -> Html:
    before, value, after = figure.text.partition(figure.value or figure.text)
    large = tag("b" if figure.value else "small", value)
    return tag("div.figure", tag("small", f"{figure.name} {before}"), large, tag("small", after))


def topic_card(topic: Row) -> Html:
    top = [tag("b", capitalized(topic["verb"])), " ", tag("span.score", topic["size"])]
    return card(top, chips(topic["words"]), tint=None)


def concept_href(run: str, concept: Row) -> str:
    return href("concepts", run=run, concept=concept["concept_id"])


def sections(
    described: Description,
    *kinds: str,
    draw_topic: Callable[[Row], Html] = topic_card,
    run: str | None = None,
) -> list[Html | None]:
    """Those of some kinds. With `run`, each pattern is a link to its concept."""

    def pattern_chip(pattern: Row, top: float) -> Html:
        return tag(
            ("a.chip" if run else "span.chip") + flag("marked", pattern["in_label"]),
            pattern["name"],
            href=run and concept_href(run, pattern),
            title=f"Weight {pattern['weight']:.2f}; {pattern['share']:.0%} of what all explain",
            style=heat(0.7 * pattern["weight"] / (top or 1), TINTS[pattern["polarity"]]),
        )

    def draw(section: Section, items: Sequence[Row]) -> Html | None:
        if not items:
            return None
        if section.kind == "context":
            return contexts_grid(items, described.peak)
        if section.kind == "topic":
            return tag("div.stack", map(draw_topic, items))
        if section.kind == "pattern":
            top = max(abs(each["weight"]) for each in items)
            return tag("div.chips", join((pattern_chip(each, top) for each in items), " "))
        return chips(item["name"] for item in items)

    def note(section: Section) -> Html | None:
        if pattern := section.pattern:
            rest = section.note.removeprefix(pattern["name"])
            return tag("p.group", pattern_chip(pattern, described.peak), tag("small", rest))
        return tag("p.muted", f"{capitalized(section.note)}.") if section.note else None

    parts: list[Html | None] = []
    for title, group in itertools.groupby(described.of_kind(*kinds), lambda each: each.title):
        parts.append(heading(title))
        own = list(group)
        # Patterns with no context on show share one fold.
        minor = [each for each in own if each.pattern and each.is_folded]
        for section in (each for each in own if each not in minor):
            shown, folded = draw(section, section.shown), draw(section, section.folded)
            caption = count(len(section.folded), section.folded_noun)
            if section.is_folded:
                parts.append(fold(caption, [note(section), folded]))
            else:
                parts += [note(section), shown, folded and fold(caption, folded)]
        if minor:
            caption = f"Those of {count(len(minor), 'more pattern')}"
            parts.append(fold(caption, ([note(each), draw(each, each.folded)] for each in minor)))
    return parts
