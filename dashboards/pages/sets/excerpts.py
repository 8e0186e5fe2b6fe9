"""A topic's typical documents, each cut to the passage that holds most of the topic's words."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import regex

from topicscope.dashboards.components.markup import Html, join, tag
from topicscope.warehouse.rows import Row
from topicscope.warehouse.spelling import normalize

EXCERPT_LETTERS = 330
LEAD_LETTERS = 60
MARKED_WORDS = 20
# Letters with their marks and joiners, and digits. Phrases are joined by underscores.
PIECE = regex.compile(r"[^\W_]+")

TYPICAL_BY = {
    "model": "by the topic's weight in them",
    "fitted": "by the topic's fitted weight in them, and how many of its words they hold",
    "words": "by the share of their words that the topic lists",
}


class Found(NamedTuple):
    start: int
    end: int
    word: tuple[str, ...]


def document(row: Row, words: Sequence[str], max_letters: int) -> Html:
    """A row of typical_documents: its excerpt, which opens to the first `max_letters` of it."""
    text, words = row["text"] or "", words[:MARKED_WORDS]
    facts = [f"{row['weight']:.0%}", f"document {row['document_id']}", row["label"]]
    whole = None
    if len(text) > EXCERPT_LETTERS:
        start = text[:max_letters]
        caption = "Whole document" if start == text else f"Its first {max_letters:,} characters"
        shown = _marked(start, _find(start, words), 0, len(start))
        whole = tag("details.rest", tag("summary", caption), tag("p.whole", shown))
    return tag("div.item", tag("small", join(facts, " · ")), tag("p", excerpt(text, words)), whole)


def excerpt(text: str, words: Sequence[str], letters: int = EXCERPT_LETTERS) -> Html:
    """The passage with the most of these words, and then the most repeats, with each marked."""
    found = _find(text, words[:MARKED_WORDS])
    starts = [each.start for each in found]

    def worth(first: int) -> tuple[int, int]:
        held = found[first : bisect_left(starts, starts[first] + letters - LEAD_LETTERS)]
        return len({each.word for each in held}), len(held)

    first = starts[max(range(len(found)), key=worth)] if found else 0
    start = max(min(first - LEAD_LETTERS, len(text) - letters), 0)
    if start:
        start = text.find(" ", start, first) + 1 or first
    end = start + letters
    if end < len(text) and (space := text.rfind(" ", end - LEAD_LETTERS, end)) > 0:
        end = space
    passage = _marked(text, found, start, end)
    return join(["… " if start else None, passage, "\xa0…" if end < len(text) else None])


def _find(text: str, words: Sequence[str]) -> list[Found]:
    """Where the words are. One of several pieces, as covid-19 is, matches them in a row."""
    wanted = {tuple(map(_folded, PIECE.findall(word))) for word in words}
    lengths = sorted(set(map(len, wanted)) - {0}, reverse=True)
    pieces = list(PIECE.finditer(text))
    spelled = tuple(_folded(piece[0]) for piece in pieces)
    found: list[Found] = []
    for place, piece in enumerate(pieces):
        runs = (spelled[place : place + length] for length in lengths)
        word = next((run for run in runs if run in wanted), None)
        if word and (not found or found[-1].end <= piece.start()):
            found.append(Found(piece.start(), pieces[place + len(word) - 1].end(), word))
    return found


def _folded(piece: str) -> str:
    """The same under the case rules of Turkish as under any other language's."""
    return normalize(piece).replace("\u0131", "i")


def _marked(text: str, found: Sequence[Found], start: int, end: int) -> Html:
    parts: list[str] = []
    for each in found:
        if start <= each.start and each.end <= end:
            parts += [text[start : each.start], tag("mark", text[each.start : each.end])]
            start = each.end
    return join([*parts, text[start:end]])
