"""The words for verdicts and scores, which commands and pages share. Views make the verdicts."""

import json

from topicscope.warehouse.neurons import FIRES
from topicscope.warehouse.rows import Row

SUPPORT = {True: "better than chance", False: "weak: not clearly above chance"}
SIGNS = {"pos": "positive", "neg": "negative"}
SLIGHT = "real, but too slight to matter"
MODEL_WRITTEN = "model-written text: no quotation, and it can be false or offensive"


def verb(path: str, polarity: str, is_gated: bool = False) -> str:
    """What a neuron does with the words of a pool. A gated one writes both, one with each sign."""
    if path == FIRES:
        return "fires on" if polarity == "pos" else "fires negative on"
    if is_gated:
        return f"when {SIGNS[polarity]}, promotes"
    return "promotes" if polarity == "pos" else "suppresses"


def verdict(path: str, is_supported: bool) -> str:
    """Any unit that depends on its token, even at random, can pass the test of what it fires on."""
    if path == FIRES:
        return "holds on held-out text" if is_supported else "weak: not clear on held-out text"
    return SUPPORT[is_supported]


def quoted(token: str) -> str:
    """A token or pattern as labels show it."""
    return json.dumps(token.strip(" ") or token, ensure_ascii=False)


def label(neuron: Row) -> str:
    """A neuron's label, which holds its score, wherever a row of any result or view shows it."""
    return neuron["label"] or "no label yet"


def matched_patterns(match: Row) -> tuple[str, list[str]]:
    """(what to call them, the patterns) that a search found in a neuron."""
    patterns = list(dict.fromkeys(match["pattern_names"]))
    return "patterns" if match["is_predicted"] else "weak patterns", patterns


def count(value: int, noun: str, plural: str | None = None) -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def capitalized(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]
