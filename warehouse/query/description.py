"""What is said of an explained neuron. The terminal, notebooks and pages only lay it out."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from topicscope.warehouse.neurons import FIRES, POLARITIES
from topicscope.warehouse.query import wording
from topicscope.warehouse.rows import Row

SIDES = {FIRES: "that it fires on", "hi-i": "that it writes"}
MORE = "more context"
# Later blocks rework what the first half of a model writes.
EARLY = "a weak guide in so early a layer"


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
    pattern: Row | None = None  # The one that accounts for these contexts.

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
    neuron: Row, contexts: int = 8, topics: int = 6, first_topic: int | None = None
) -> Description:
    """`neuron` is the row of `show`. So many contexts and topics are shown, and the rest folded."""
    signs = POLARITIES if neuron["is_gated"] else POLARITIES[:1]
    signs = signs[::-1] if neuron["label_polarity"] == "neg" else signs
    source = "text that the model wrote" if neuron["is_model_written"] else neuron["corpus"]
    return Description(
        name=f"{neuron['model']} {neuron['layer']}.{neuron['neuron']}",
        origin=f"run {neuron['run']}, on {source}",
        label=wording.label(neuron),
        caveats=list(_caveats(neuron)),
        figures=[
            *_label_score(neuron),
            *(figure(neuron, sign) for sign in signs for figure in (_score, _firing)),
        ],
        sections=[
            *_patterns(neuron, signs),
            *_contexts(neuron, signs, contexts),
            *_topics(neuron, topics, first_topic),
            *_tokens(neuron),
        ],
        peak=max(neuron["max_activation"], -(neuron["min_activation"] or 0)),
    )


def _caveats(neuron: Row) -> Iterator[str]:
    if neuron["run_warning"]:
        yield neuron["run_warning"]
    if not neuron["label"]:
        yield "The run is unfinished. Labels and tests come as it ends: wait, or repeat it."
    elif not neuron["label_polarity"]:
        yield "This label is from an older method, and has no score. Run `explain` again for one."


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
    text = f"{value} for all its {_side(neuron, sign)}patterns on held-out text{best}"
    return Figure("Score", text, value)


def _firing(neuron: Row, sign: str) -> Figure:
    share = _of_sign(neuron, "fire_share", sign)
    if not share:
        return Figure("Fires", f"never {_side(neuron, sign)}on this text")
    value = f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
    way, peak = ("up", "max_activation") if sign == "pos" else ("down", "min_activation")
    text = f"{_side(neuron, sign)}on {value} of tokens, {way} to {neuron[peak]:.3g}"
    return Figure("Fires", text, value)


def _label_score(neuron: Row) -> Iterator[Figure]:
    if neuron["label_score"] is not None:
        value = f"{neuron['label_score']:.2f}"
        yield Figure("Score", f"{value} for its label alone, on held-out text", value)


def _patterns(neuron: Row, signs: Sequence[str]) -> Iterator[Section]:
    """The label's come first. A minus marks one that holds the neuron back."""
    for sign in signs:
        patterns = [
            pattern
            | {"name": ("\N{MINUS SIGN}" if pattern["weight"] < 0 else "") + pattern["name"]}
            for pattern in sorted(neuron["patterns"], key=lambda each: not each["in_label"])
            if pattern["polarity"] == sign
        ]
        if patterns:
            yield Section("pattern", "Patterns", _side(neuron, sign).strip(), patterns)


def _contexts(neuron: Row, signs: Sequence[str], count: int) -> Iterator[Section]:
    """The strongest, under the pattern that accounts for each, and then the weaker ones."""
    if neuron["contexts"]:
        note = wording.MODEL_WRITTEN if neuron["is_model_written"] else f"from {neuron['corpus']}"
    elif neuron["fire_share"] or neuron["neg_fire_share"]:
        note = "withheld, since this warehouse was exported without its documents"
    else:
        note = "none, since it never fired"
    yield Section("context", "Contexts", note)
    patterns = {(each["polarity"], each["rank"]): each for each in neuron["patterns"]}
    for sign, room in zip(signs, (count, 1), strict=False):
        own = [context for context in neuron["contexts"] if context["polarity"] == sign]
        strongest = [context for context in own if context["is_strongest"]]
        groups: dict[int | None, list[Row]] = {}
        for context in strongest:
            groups.setdefault(context["pattern_rank"], []).append(context)
        ranks = sorted(groups, key=lambda rank: (rank is None, -len(groups[rank])))
        # What no pattern accounts for is never folded away.
        leading = sorted(ranks, key=lambda rank: rank is not None)[: -(-room // 2)]
        shown = _in_turns([groups[rank] for rank in leading])[:room]
        for rank in ranks:
            group, side = groups[rank], _side(neuron, sign)
            share = f"{len(group)} of its {len(strongest)} strongest {side}".rstrip()
            pattern = patterns.get((sign, rank))
            note = f"{pattern['name'] if pattern else 'no pattern accounts for these'} ({share})"
            rest = [context for context in group if context not in shown]
            first = group[: len(group) - len(rest)]
            yield Section("context", "Contexts", note, first, rest, MORE, pattern)
        if weaker := [context for context in own if not context["is_strongest"]]:
            yield Section(
                "context",
                "Contexts",
                f"weaker {_side(neuron, sign)}ones",
                (),
                weaker,
                "weak context",
            )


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
    pools: dict[tuple[str, str], list[Row]] = {}
    for topic in filter(lambda topic: topic["is_evidence"], topics):
        pools.setdefault((topic["path"], topic["polarity"]), []).append(topic)
    leading = _in_turns(pools.values())[:count]
    for path in dict.fromkeys([*(topic["path"] for topic in leading[:1]), *SIDES]):
        side = SIDES[path]
        own = [topic for topic in topics if topic["path"] == path]
        supported, slight, weak, untested = (
            [topic for topic in own if (topic["is_supported"], topic["is_evidence"]) == verdicts]
            for verdicts in ((True, True), (True, False), (False, False), (None, False))
        )
        if supported:
            note = f"{side}: {wording.verdict(path, True)}"
            note += f", {EARLY}" if path != FIRES and neuron["depth"] < 0.5 else ""
            shown = [topic for topic in supported if topic in leading]
            rest = [topic for topic in supported if topic not in leading]
            yield Section("topic", "Topics", note, shown, rest, "more supported topic")
        elif slight:
            yield Section("topic", "Topics", f"{side}: none lifts it enough to matter")
        elif not untested:
            yield Section("topic", "Topics", f"{side}: none {'is supported' if weak else 'found'}")
        if slight:
            yield Section("topic", "Topics", f"{side}: {wording.SLIGHT}", (), slight, "weak topic")
        if weak:
            note = f"{side}: {wording.verdict(path, False)}"
            yield Section("topic", "Topics", note, (), weak, "weak topic")
        if untested:
            yield Section("topic", "Topics", f"{side}: not tested", (), untested, "untested topic")


def _in_turns(groups: Iterable[list[Row]]) -> list[Row]:
    """The first of each group, then the second of each."""
    return list(filter(None, itertools.chain(*itertools.zip_longest(*groups))))


def _tokens(neuron: Row) -> Iterator[Section]:
    """What it writes most. That is folded unless a few tokens stand out."""
    condition = "when positive" if neuron["is_gated"] else ""
    for title, column in (("Promotes", "top_tokens"), ("Suppresses", "bottom_tokens")):
        names = dict.fromkeys(map(wording.quoted, neuron[column] or ()))
        tokens = [{"name": name} for name in names]
        if neuron["is_peaked"]:
            early = EARLY if neuron["depth"] < 0.5 else ""
            yield Section("token", title, ", ".join(filter(None, [condition, early])), tokens)
        elif tokens:
            note = ", ".join(filter(None, [condition, "no more than a random direction does"]))
            yield Section("token", title, note, (), tokens, "weakly written token")
