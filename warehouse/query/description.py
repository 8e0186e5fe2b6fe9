"""What is said of an explained neuron. The terminal, notebooks and pages only lay it out."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from topicscope.warehouse.neurons import FIRES, POLARITIES
from topicscope.warehouse.query import wording
from topicscope.warehouse.rows import Row

SIDES = {FIRES: "that it fires on", "hi-i": "that it writes"}


@dataclass(frozen=True)
class Figure:
    """A measurement in a phrase. `value` is the part of `text` that a page prints large."""

    name: str
    text: str
    value: str = ""


@dataclass(frozen=True)
class Section:
    """Items of one kind, under a title and a note. A first look leaves out the folded ones.

    | kind    | An item has                                                     |
    | pattern | name, weight, share and polarity                                |
    | context | The columns of `neuron_contexts`                                |
    | topic   | verb, size and words, beside the columns of `neuron_topics`     |
    | token   | name                                                            |
    """

    kind: Literal["pattern", "context", "topic", "token"]
    title: str
    note: str
    shown: Sequence[Row] = ()
    folded: Sequence[Row] = ()
    folded_noun: str = ""

    @property
    def is_folded(self) -> bool:
        return bool(self.folded) and not self.shown


@dataclass(frozen=True)
class Description:
    name: str
    origin: str
    label: str
    caveats: list[str]
    figures: list[Figure]
    sections: list[Section]
    peak: float  # Its largest activation of either sign, which is shaded fully.

    def of_kind(self, *kinds: str) -> list[Section]:
        return [section for section in self.sections if section.kind in kinds]


def describe(
    neuron: Row, contexts: int = 5, topics: int = 6, first_topic: int | None = None
) -> Description:
    """`neuron` is the row of `show`. So many contexts and topics are shown, and the rest folded."""
    signs = POLARITIES if neuron["is_gated"] else POLARITIES[:1]
    source = "text that the model wrote" if neuron["is_model_written"] else neuron["corpus"]
    unfinished = "The run is unfinished. Repeat its command for the labels and the tests."
    return Description(
        name=f"{neuron['model']} {neuron['layer']}.{neuron['neuron']}",
        origin=f"run {neuron['run']}, on {source}",
        label=wording.label(neuron),
        caveats=[] if neuron["label"] else [unfinished],
        figures=[figure(neuron, sign) for sign in signs for figure in (_score, _firing)],
        sections=[
            *_patterns(neuron, signs),
            _contexts(neuron, contexts),
            *_topics(neuron, topics, first_topic),
            *_tokens(neuron),
        ],
        peak=max(neuron["max_activation"], -(neuron["min_activation"] or 0)),
    )


def _side(neuron: Row, sign: str) -> str:
    """The sign as a word and a space, where a neuron has two."""
    return f"{wording.SIGNS[sign]} " if neuron["is_gated"] else ""


def _of_sign(neuron: Row, column: str, sign: str) -> float | None:
    return neuron[column if sign == "pos" else f"neg_{column}"]


def _score(neuron: Row, sign: str) -> Figure:
    own, ceiling = (_of_sign(neuron, name, sign) for name in ("activation_score", "token_score"))
    if own is None:
        return Figure("Score", f"none, since it never fired {_side(neuron, sign)}on held-out text")
    value = f"{own:.2f}"
    best = "" if ceiling is None else f" (best possible from single tokens: {ceiling:.2f})"
    text = f"{value} for its {_side(neuron, sign)}patterns on held-out text{best}"
    return Figure("Score", text, value)


def _firing(neuron: Row, sign: str) -> Figure:
    share = _of_sign(neuron, "fire_share", sign)
    if not share:
        return Figure("Fires", f"never {_side(neuron, sign)}on this text")
    value = f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
    way, peak = ("up", "max_activation") if sign == "pos" else ("down", "min_activation")
    text = f"{_side(neuron, sign)}on {value} of tokens, {way} to {neuron[peak]:.3g}"
    return Figure("Fires", text, value)


def _patterns(neuron: Row, signs: Sequence[str]) -> Iterator[Section]:
    for sign in signs:
        patterns = [
            pattern | {"name": json.dumps(pattern["text"], ensure_ascii=False)}
            for pattern in neuron["patterns"]
            if pattern["polarity"] == sign
        ]
        weakness = "too weak to predict it" if neuron["is_predicted"] is False else ""
        note = ", ".join(filter(None, [_side(neuron, sign).strip(), weakness]))
        if patterns:
            yield Section("pattern", "Patterns", note, patterns)


def _contexts(neuron: Row, count: int) -> Section:
    """The strongest of each sign, then the next of each."""
    contexts = sorted(neuron["contexts"], key=lambda row: (row["rank"], -abs(row["activation"])))
    if contexts:
        note = wording.MODEL_WRITTEN if neuron["is_model_written"] else f"from {neuron['corpus']}"
    elif neuron["fire_share"] or neuron["neg_fire_share"]:
        note = "withheld, since this warehouse was exported without its documents"
    else:
        note = "none, since it never fired"
    return Section("context", "Contexts", note, contexts[:count], contexts[count:], "more context")


def _topics(neuron: Row, count: int, first: int | None) -> Iterator[Section]:
    """For each side the supported topics, then the weak and the untested ones, folded."""
    topics = [
        topic
        | {
            "verb": wording.verb(topic["path"], topic["polarity"], neuron["is_gated"]),
            "size": "" if topic["strength"] is None else f"{topic['strength']:.1f} sd",
        }
        for topic in sorted(neuron["topics"], key=lambda topic: topic["topic_id"] != first)
    ]
    leading = _in_turns([topic for topic in topics if topic["is_supported"]])[:count]
    for path in dict.fromkeys([*(topic["path"] for topic in leading[:1]), *SIDES]):
        side = SIDES[path]
        supported, weak, untested = (
            [topic for topic in topics if (topic["path"], topic["is_supported"]) == (path, verdict)]
            for verdict in (True, False, None)
        )
        if supported:
            note = f"{side}: {wording.verdict(path, True)}"
            shown = [topic for topic in supported if topic in leading]
            rest = [topic for topic in supported if topic not in leading]
            yield Section("topic", "Topics", note, shown, rest, "more supported topic")
        elif not untested:
            yield Section("topic", "Topics", f"{side}: none {'is supported' if weak else 'found'}")
        if weak:
            note = f"{side}: {wording.verdict(path, False)}"
            yield Section("topic", "Topics", note, (), weak, "weak topic")
        if untested:
            yield Section("topic", "Topics", f"{side}: not tested", (), untested, "untested topic")


def _in_turns(topics: list[Row]) -> list[Row]:
    """The first of each pool, then the second of each."""
    pools: dict[tuple[str, str], list[Row]] = {}
    for topic in topics:
        pools.setdefault((topic["path"], topic["polarity"]), []).append(topic)
    return list(filter(None, itertools.chain(*itertools.zip_longest(*pools.values()))))


def _tokens(neuron: Row) -> Iterator[Section]:
    """What it writes most. That is folded unless a few tokens stand out."""
    condition = "when positive" if neuron["is_gated"] else ""
    for title, column in (("Promotes", "top_tokens"), ("Suppresses", "bottom_tokens")):
        names = dict.fromkeys(map(wording.quoted, neuron[column] or ()))
        tokens = [{"name": name} for name in names]
        if neuron["is_peaked"]:
            yield Section("token", title, condition, tokens)
        elif tokens:
            note = ", ".join(filter(None, [condition, "no more than a random direction does"]))
            yield Section("token", title, note, (), tokens, "weakly written token")
