"""A trace's circuit as SVG, for files, notebooks and the page alike. Nothing needs Streamlit.

Tokens run along the bottom and layers up the side. Each neuron or head has a line of its own, with
its name, measured effect and label at the right, so no text lies over a link or another label.
"""

import base64
import itertools
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from topicscope.dashboards.components.markup import Html, join, tag
from topicscope.dashboards.components.shading import TINTS
from topicscope.dashboards.components.text import percent, visible_token
from topicscope.warehouse.query.wording import quoted
from topicscope.warehouse.rows import Row

TOWARD, AGAINST = TINTS["pos"], TINTS["neg"]
LINE, LETTER = 24, 7.0  # The height of a node's line, and about the width of a letter.
LEFT, TOP, GRAPH_WIDTH = 52, 34, 340
NAME_WIDTH, FIGURE_WIDTH, LABEL_LETTERS, TOKEN_LETTERS = 92, 44, 72, 14
ALL_TOKENS = 16  # Of a longer prompt, only those where something happens are drawn.
LINKS_IN, LINKS_TO_OUTPUT, WEAKEST_LINK = 2, 6, 0.04
FONT = "Helvetica, Arial, sans-serif"


class Drawing:
    """Of the `circuit` in a trace's details."""

    def __init__(self, circuit: dict[str, Any]) -> None:
        self.circuit = circuit
        self.nodes = sorted(circuit["nodes"], key=_depth, reverse=True)
        self.links = _strongest(circuit["links"])
        self.columns, self.gaps, self.right = self._lay_out_tokens()
        self.bottom = TOP + LINE * (len(self.nodes) + 1)
        self.points = {f"token {at}": (x, self.bottom + 14.0) for at, x in self.columns.items()}
        self.points["output"] = self.columns[len(circuit["tokens"]) - 1], TOP + 4
        for line, node in enumerate(self.nodes, 1):
            self.points[node["id"]] = self.columns[node["position"]], TOP + LINE * (line + 0.5)
        letters = max((_letters(_label(node)) for node in self.nodes), default=0)
        self.width = max(self.right + NAME_WIDTH + FIGURE_WIDTH + 30 + 0.9 * LETTER * letters, 700)
        self.height = self.bottom + 98 + 18 * circuit["has_twin"]

    def svg(self, follows_theme: bool = False) -> str:
        """A whole file: black on white, or with `follows_theme` in the colours of its page."""
        theme = "svg{color:#1c2130}@media(prefers-color-scheme:dark){svg{color:#e4e7ee}}"
        size = {"width": f"{self.width:.0f}", "height": f"{self.height:.0f}"}
        return _shape(
            "svg",
            tag("title", f"Why {self._question()}"),
            tag("style", theme) if follows_theme else _shape("rect", **size, fill="white"),
            tag("g", self._layers(), self._tokens(), self._links(), self._nodes(), self._legend()),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {size['width']} {size['height']}",
            fill="currentColor",
            color=None if follows_theme else "#1c2130",
            **size,
            font_family=FONT,
            font_size=13,
        )

    def html(
        self, address: Callable[[Row], str | None] = lambda node: None, follows_theme: bool = False
    ) -> Html:
        """The picture, with a link over the line of each node that has an address."""
        data = base64.b64encode(self.svg(follows_theme).encode()).decode()
        links = (
            tag(
                "a",
                href=link,
                title=f"Open {node['id']}",
                style=f"position:absolute;left:0;right:0;height:{LINE / self.height:.2%};"
                f"top:{(self.points[node['id']][1] - LINE / 2) / self.height:.2%}",
            )
            for node in self.nodes
            if (link := address(node))
        )
        source, about = f"data:image/svg+xml;base64,{data}", f"Why {self._question()}"
        picture = tag("img", src=source, alt=about, style="display:block;width:100%")
        sizes = f"min-width:{0.8 * self.width:.0f}px;max-width:{1.15 * self.width:.0f}px"
        return tag("div.circuit", picture, links, style=f"position:relative;{sizes}")

    def _lay_out_tokens(self) -> tuple[dict[int, float], list[float], float]:
        """(x of each token that is drawn, x of each stretch that is left out, x after the last)."""
        tokens, twins = self.circuit["tokens"], self.circuit["twin_tokens"]
        busy = {node["position"] for node in self.nodes}
        linked = {link["source"] for link in self.links}
        columns, gaps, x = {}, [], float(LEFT)
        for at, token in enumerate(tokens):
            is_near_end = len(tokens) <= ALL_TOKENS or at >= len(tokens) - 4
            if is_near_end or at in busy or f"token {at}" in linked:
                letters = max(_letters(_token(each)) for each in (token, twins[at] or ""))
                room = max(LETTER * letters + 14, 30, min(GRAPH_WIDTH / len(tokens), 120))
                columns[at], x = x + room / 2, x + room
            elif at == 0 or at - 1 in columns:
                gaps.append(x + 11)
                x += 22
        return columns, gaps, x + 14

    def _layers(self) -> Iterator[Html]:
        yield _text(LEFT - 12, TOP + 8, "layer", "end", opacity=0.6, size=11)
        line = 1
        for at, (layer, group) in enumerate(itertools.groupby(self.nodes, lambda n: n["layer"])):
            lines, y = len(list(group)), TOP + LINE * line
            if at % 2 == 0:
                box = {"y": y, "width": round(self.width), "height": LINE * lines}
                yield _shape("rect", **box, opacity=0.045)
            yield _text(LEFT - 12, y + LINE * lines / 2 + 4, layer, "end", opacity=0.6)
            line += lines

    def _tokens(self) -> Iterator[Html]:
        y, twins = self.bottom + 30, self.circuit["twin_tokens"]
        for at, x in self.columns.items():
            guide = f"M{x:.0f} {TOP + LINE}V{self.bottom + 14}"
            yield _shape("path", d=guide, stroke="currentColor", opacity=0.09)
            yield _text(x, y, _token(self.circuit["tokens"][at]), "middle", is_bold=bool(twins[at]))
            if any(link["source"] == f"token {at}" for link in self.links):
                yield _mark(x, self.bottom + 14, 2.5, "token", "currentColor")
            if twins[at]:
                yield _text(x, y + 18, _token(twins[at]), "middle", opacity=0.6)
        yield from (_text(x, y, "…", "middle", opacity=0.6) for x in self.gaps)
        if self.circuit["has_twin"]:
            yield _text(LEFT - 12, y, "text", "end", opacity=0.6, size=11)
            yield _text(LEFT - 12, y + 18, "twin", "end", opacity=0.6, size=11)

    def _links(self) -> Iterator[Html]:
        top = max((abs(link["weight"]) for link in self.links), default=1)
        for link in sorted(self.links, key=lambda link: abs(link["weight"])):
            (x, y), (to_x, to_y) = self.points[link["source"]], self.points[link["target"]]
            if x == to_x:  # An arc, so that it passes no node between.
                bend = x - min(14 + 0.45 * (y - to_y), 1.3 * (x - LEFT), 130)
                curve = f"{bend:.0f} {y:.0f} {bend:.0f} {to_y:.0f}"
            else:
                curve = f"{x:.0f} {(y + 3 * to_y) / 4:.0f} {(x + to_x) / 2:.0f} {to_y:.0f}"
            share = abs(link["weight"]) / top
            yield _shape(
                "path",
                d=f"M{x:.0f} {y:.0f}C{curve} {to_x:.0f} {to_y:.0f}",
                fill="none",
                stroke=_colour(link["weight"]),
                stroke_width=f"{0.6 + 3.4 * share:.1f}",
                opacity=f"{0.3 + 0.35 * share:.2f}",
            )

    def _nodes(self) -> Iterator[Html]:
        top = max((abs(node["measured"]) for node in self.nodes), default=0) or 1
        figures = self.right + NAME_WIDTH + FIGURE_WIDTH
        for node in self.nodes:
            (x, y), effect = self.points[node["id"]], node["measured"]
            leader = f"M{x:.0f} {y:.0f}H{self.right - 6:.0f}"
            yield _shape(
                "path", d=leader, stroke="currentColor", stroke_dasharray="1 4", opacity=0.3
            )
            radius = 3.5 + 5.5 * (abs(effect) / top) ** 0.5
            yield _mark(x, y, radius, node["kind"], _colour(node["contribution"]))
            yield _text(self.right, y + 4, node["id"].removeprefix("neuron "), is_bold=True)
            yield _text(figures, y + 4, f"{effect:+z.2f}".replace("-", "\N{MINUS SIGN}"), "end")
            yield _text(figures + 14, y + 4, _label(node), opacity=0.8, size=12)
        x, y = self.points["output"]
        yield _shape("path", d=f"M{x:.0f} {y - 9}l7 12h-14z")
        yield _text(x, y - 16, self._question(), "middle", is_bold=True, size=14)
        yield _text(figures, y + 4, "measured", "end", opacity=0.6, size=11)

    def _legend(self) -> Iterator[Html]:
        x, y = LEFT + 6.0, self.height - 36
        kinds = dict.fromkeys(sorted((node["kind"] for node in self.nodes), reverse=True))
        keys = [(kind, "currentColor", kind) for kind in kinds]
        for kind, colour, name in (
            *keys,
            ("", TOWARD, "for the word"),
            ("", AGAINST, "against it"),
        ):
            yield _mark(x, y - 4, 4.5, kind, colour)
            yield _text(x + 10, y, name, opacity=0.7, size=11)
            x += 34 + 5.4 * len(name)
        circuit = self.circuit
        source = "its value on the twin" if circuit["has_twin"] else "its usual value"
        measure = "logit difference" if circuit["rival"] else "log-probability"
        mean = f", over {circuit['prompts']} prompts" if circuit["prompts"] > 1 else ""
        caption = f"Measured: what the {measure} loses when one alone is given {source}{mean}."
        name = circuit["model"].rpartition("/")[2]
        yield _text(LEFT, y + 20, f"{_cut(name, 30)}. {caption}", opacity=0.7, size=11)

    def _question(self) -> str:
        word, rival = (self.circuit[name] for name in ("word", "rival"))
        word = _cut(quoted(word), 24)
        if rival:
            return f"{word}, not {_cut(quoted(rival), 24)}"
        return f"{word} ({percent(self.circuit['probability'])})"


def _strongest(links: list[Row]) -> list[Row]:
    """The strongest few into each node, and the strongest out of each, unless they are faint."""
    ranked = sorted(links, key=lambda link: -abs(link["weight"]))
    kept = []
    for at, link in enumerate(ranked):
        rivals_in, rivals_out = (
            sum(each[end] == link[end] for each in ranked[:at]) for end in ("target", "source")
        )
        room = LINKS_TO_OUTPUT if link["target"] == "output" else LINKS_IN
        is_clear = abs(link["weight"]) >= WEAKEST_LINK * abs(ranked[0]["weight"])
        if (is_clear and rivals_in < room) or not (
            rivals_out or link["source"].startswith("token")
        ):
            kept.append(link)
    return kept


def _depth(node: Row) -> tuple[int, bool, float]:
    """A block's attention comes before its MLP."""
    return node["layer"], node["kind"] != "head", abs(node["measured"])


def _label(node: Row) -> str:
    """What a neuron fires on, with the score. Where that would mislead, what its change promotes.

    It would if the neuron is mostly unexplained, or acts here by firing less.
    """
    if node["kind"] == "head":
        return _cut(node["label"] or "", LABEL_LETTERS)
    fires = re.match(r"(?s)(fires .*)( \(score [-.\d]+\))", node["label"] or "")
    if fires and node["activation"] > node["usual"]:
        room = LABEL_LETTERS - len(fires[2])
        return textwrap.shorten(fires[1], room, placeholder=" …") + fires[2]
    promotes = " ".join(dict.fromkeys(map(quoted, node["promotes"])))
    return textwrap.shorten(f"promotes {promotes}", LABEL_LETTERS - 16, placeholder="")


def _token(token: str) -> str:
    return _cut(visible_token(token.strip(" ") or token), TOKEN_LETTERS)


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1].rstrip()}…"


def _letters(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _colour(effect: float) -> str:
    return TOWARD if effect >= 0 else AGAINST


def _mark(x: float, y: float, radius: float, kind: str, colour: str) -> Html:
    if kind != "head":
        return _shape("circle", cx=f"{x:.0f}", cy=f"{y:.0f}", r=f"{radius:.1f}", fill=colour)
    side = f"{1.8 * radius:.1f}"
    corner = {"x": f"{x - 0.9 * radius:.1f}", "y": f"{y - 0.9 * radius:.1f}"}
    return _shape("rect", **corner, width=side, height=side, fill=colour)


def _text(
    x: float,
    y: float,
    text: object,
    anchor: str | None = None,
    *,
    is_bold: bool = False,
    opacity: float | None = None,
    size: int | None = None,
) -> Html:
    style = {"text_anchor": anchor, "font_weight": is_bold and "bold", "font_size": size}
    legal = re.sub("[\ufffe\uffff]", "\ufffd", str(text))  # XML has no such characters.
    return _shape("text", legal, x=f"{x:.0f}", y=f"{y:.0f}", opacity=opacity, **style)


def _shape(name: str, *children: Any, **attributes: Any) -> Html:
    spelled = {key.replace("_", "-"): value for key, value in attributes.items()}
    return join([tag(name, *children, **spelled), "\n"])
