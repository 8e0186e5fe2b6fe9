"""How far a topic can be trusted, in the words that commands, pages and badges share."""

from dataclasses import dataclass
from typing import Literal

from topicscope.warehouse.neurons import FIRES
from topicscope.warehouse.query import wording
from topicscope.warehouse.rows import Row


@dataclass(frozen=True)
class Finding:
    """A verdict with its figures. A page has room for the note, and a list for the badge alone."""

    tone: Literal["good", "plain", "weak", "warn"]
    verdict: str
    figures: str = ""
    note: str = ""
    badge: str = ""

    def __str__(self) -> str:
        return f"{self.verdict} ({self.figures})" if self.figures else self.verdict


def findings(topic: Row) -> list[Finding]:
    """From those columns of `neuron_topics` and `latest_effects` that the row has."""
    found = [test(topic) for test in (support, _coherence, _repetition, effect, _following)]
    if topic.get("is_stop_topic"):
        note = "Its words turn up in the topics of very many neurons."
        found.append(Finding("warn", "a stop topic", note=note, badge="stop topic"))
    if topic.get("is_optimal") is False:
        found.append(Finding("warn", "perhaps not the best", "the solver ran out of time"))
    return list(filter(None, found))


def is_weak(topic: Row) -> bool:
    """Whether it was tested, and says nothing of its neuron."""
    return topic["is_supported"] is not None and not topic["is_evidence"]


def support(topic: Row) -> Finding | None:
    is_supported = topic["is_supported"]
    if is_supported is None:
        return None
    size = "" if topic["strength"] is None else f"{topic['strength']:.1f} sd, "
    is_slight = is_supported and topic.get("is_evidence") is False
    verdict = size + (wording.SLIGHT if is_slight else wording.verdict(topic["path"], is_supported))
    if topic["path"] == FIRES:
        note = "That is how far its words lift the neuron, tested against words as frequent"
    else:
        note = "That is how far the neuron moves its words, tested against random directions"
    q = topic.get("strength_q_value")
    note += "." if q is None else f" (q = {q:.2g})."
    if is_supported and not is_slight:
        return Finding("good", verdict, note=note, badge=verdict)
    return Finding("weak", verdict, note=note, badge=f"{size}weak")


def _coherence(topic: Row) -> Finding | None:
    """Never good news by itself, since random directions pass it too."""
    if topic["is_coherent"] is None:
        return None
    tests = (name for name in "pq" if topic.get(f"{name}_value") is not None)
    figures = ", ".join(f"{name} = {topic[f'{name}_value']:.2g}" for name in tests)
    note = "p is how often a random pool gives a topic this coherent."
    if topic["npmi"] <= 0:
        note += " Its NPMI is not above 0, so on the whole these words do not occur together."
    if topic["is_coherent"]:
        note += " Random directions pass this test about as often as neurons do."
        return Finding("plain", "more coherent than random words", figures, note, "coherent")
    verdict = "not clearly more coherent than random words"
    return Finding("weak", verdict, figures, note, "not clearly coherent")


def _repetition(topic: Row) -> Finding | None:
    share = topic["layer_share"]
    if share is None:
        return None
    if share == 0:
        return Finding("good", "this neuron's own", "no other neuron of the layer has it")
    figures = f"{share:.{2 if share < 0.001 else 1}%} of the layer's other neurons have it too"
    if topic["is_repeated"]:
        return Finding("warn", "common in its layer", figures, badge=f"in {share:.0%} of its layer")
    return Finding("good", "mostly its own", figures)


def effect(topic: Row) -> Finding | None:
    """What `verify` found by adding and removing the neuron."""
    if topic.get("positions") is None:
        return None
    if topic["is_verified"] is None:
        places = wording.count(topic["positions"], "stretch", "stretches")
        note = "`verify` with a larger `--token-budget` reads more."
        return Finding("weak", "too little text to verify", f"it fired in {places}", note)
    figures = (
        f"adding the neuron moves these words by {topic['add_effect']:+.1f} sd, "
        f"and removing it by {topic['remove_effect']:+.1f}"
    )
    note = f"The first has a 95% interval of {topic['add_low']:+.1f} to {topic['add_high']:+.1f}."
    if topic["is_verified"]:
        return Finding("good", "verified", figures, note, "verified")
    if topic["is_reversed"]:
        return Finding("warn", "opposite effect", figures, note, "opposite effect")
    return Finding("warn", "no clear effect", figures, note)


def _following(topic: Row) -> Finding | None:
    """Figures with no verdict, since their test is not corrected for the number of topics."""
    share, elsewhere = topic.get("follow_share"), topic.get("follow_share_elsewhere")
    if share is None or elsewhere is None:
        return None
    expected = "more" if topic["polarity"] == "pos" else "less"
    return Finding(
        "plain",
        f"its words follow {share:.0%} of the top contexts",
        f"against {elsewhere:.1%} elsewhere",
        f"They should follow {expected} often where it fires.",
    )
