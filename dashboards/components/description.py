"""A neuron's description laid out in HTML, for its page and for notebooks."""

from collections.abc import Callable, Sequence

from topicscope.dashboards.components.figures import card, chips, fold, heat
from topicscope.dashboards.components.markup import Html, join, tag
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


def sections(
    described: Description, *kinds: str, draw_topic: Callable[[Row], Html] = topic_card
) -> list[Html | None]:
    """Those of some kinds. Sections that follow each other share their title."""

    def draw(section: Section, items: Sequence[Row]) -> Html | None:
        if not items:
            return None
        if section.kind == "context":
            return contexts_grid(items, described.peak)
        if section.kind == "topic":
            return tag("div.stack", map(draw_topic, items))
        if section.kind == "pattern":
            return _patterns(items)
        return chips(item["name"] for item in items)

    parts: list[Html | None] = []
    title = None
    for section in described.of_kind(*kinds):
        if section.title != title:
            title = section.title
            parts.append(heading(title))
        note = tag("p.muted", f"{capitalized(section.note)}.") if section.note else None
        shown, folded = draw(section, section.shown), draw(section, section.folded)
        caption = count(len(section.folded), section.folded_noun)
        if section.is_folded:
            parts.append(fold(caption, [note, folded]))
        else:
            parts += [note, shown, folded and fold(caption, folded)]
    return parts


def _patterns(patterns: Sequence[Row]) -> Html:
    top = max(abs(each["weight"]) for each in patterns) or 1
    pieces = (
        tag(
            "span.chip",
            each["name"],
            title=f"Weight {each['weight']:.2f}; {each['share']:.0%} of what all explain",
            style=heat(0.7 * each["weight"] / top, TINTS[each["polarity"]]),
        )
        for each in patterns
    )
    return tag("div", tag("span.chips", join(pieces, " ")))
