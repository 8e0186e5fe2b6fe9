"""What a trace says in words. The command, the notebook and the page all show these."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from topicscope.ingest.probes.cases import Case
from topicscope.ingest.probes.probe import Probe
from topicscope.solve.effects import clustered_mean
from topicscope.warehouse.query.wording import quoted

# In nats. A share of a smaller difference would be noise.
SMALLEST_DIFFERENCE = 0.05
MOST, ENOUGH = 0.5, 0.8


@dataclass(frozen=True)
class Tests:
    """The measure on each prompt: plain, on its twin, and with each group patched."""

    plain: np.ndarray
    together: np.ndarray  # The rows that push toward the word.
    random: np.ndarray  # As many others of the same layers.
    all_others: np.ndarray
    everything: np.ndarray
    neurons: np.ndarray  # The top neurons, whichever kind is listed.
    by_heads: np.ndarray  # What all heads write straight to the measure, and all neurons.
    by_neurons: np.ndarray
    probability: np.ndarray  # The word's, with nothing patched.
    top_token: np.ndarray  # With `together` patched.
    twin: np.ndarray | None = None
    held_out: np.ndarray | None = None  # The rows that the other half of the prompts picks.


@dataclass(frozen=True)
class Figures:
    """Shares of the `difference`, which are None where there is none to explain."""

    difference: float  # The measure on the text less that on its twin, or with all rows patched.
    undone: float | None
    undone_by_random: float | None
    undone_held_out: float | None
    kept_alone: float | None  # With all other neurons, or all other heads, patched.
    kept_by_none: float | None  # With the listed ones patched too.
    points_to_attention: bool


@dataclass(frozen=True)
class Findings:
    probe: Probe
    cases: list[Case]
    next_token: Tensor  # The log-probabilities after the first prompt.
    noun: str  # Of the rows.
    count: int  # Of those that push toward the word.
    tests: Tests

    @property
    def word(self) -> str | None:
        """The word that is explained, unless the prompts differ in it."""
        return self._spelled(0)

    @cached_property
    def figures(self) -> Figures:
        tests = self.tests
        difference = float(np.mean(tests.plain - self._reference))

        def undone(patched: np.ndarray | None) -> float | None:
            if patched is None or difference < SMALLEST_DIFFERENCE:
                return None
            return float(np.mean(tests.plain - patched) / difference)

        def kept(patched: np.ndarray) -> float | None:
            return None if (share := undone(patched)) is None else 1 - share

        # Patching would hide heads, since others often make up for them.
        heads_write_more = tests.by_heads.mean() > 2 * max(
            tests.by_neurons.mean(), SMALLEST_DIFFERENCE
        )
        return Figures(
            difference,
            undone=undone(tests.together),
            undone_by_random=undone(tests.random),
            undone_held_out=undone(tests.held_out),
            kept_alone=kept(tests.all_others),
            kept_by_none=kept(tests.everything),
            points_to_attention=bool(heads_write_more and (undone(tests.neurons) or 0) < MOST),
        )

    def setting(self) -> dict[str, Any]:
        """What a drawing of the first prompt's circuit says besides its nodes."""
        case = self.cases[0]
        twin: list[str | None] = [None] * len(case.prompt.ids)
        for at, partner in case.partners.items():
            if case.twin and case.twin.ids[partner] != case.prompt.ids[at]:
                twin[at] = case.twin.tokens[partner]
        word, *rival = map(self.probe.tokens.decode, case.words)
        return {
            "model": self.probe.checkpoint.name.partition("@")[0],
            "layers": self.probe.checkpoint.layers,
            "token_ids": case.prompt.ids,
            "prompt": "".join(case.prompt.pieces),
            "tokens": case.prompt.tokens,
            "twin_tokens": twin,  # Where they differ.
            "has_twin": bool(case.twin),
            "word": word,
            "word_id": case.words[0][0],
            "rival": rival[0] if rival else None,
            "probability": self.tests.probability[0],
            "prompts": len(self.cases),
        }

    def notes(self) -> list[str]:
        case, count, tests = self.cases[0], len(self.cases), self.tests
        notes = list(dict.fromkeys(each.prompt.note for each in self.cases))
        if any(each.twin and len(each.twin.ids) != len(each.prompt.ids) for each in self.cases):
            notes.append("Twins of unequal length are aligned at their shared start and end.")
        if count == 1:
            score, token = self.next_token.max(dim=0)
            top = f"{self._token(int(token))} ({percent(score.exp().item())})"
            choice = (
                "the model's first choice"
                if [token] == case.words[0]
                else f"the model predicts {top}"
            )
            notes.append(f"{self._word} has probability {percent(tests.probability[0])}: {choice}.")
        measure = f"the lead of {self._word} over {self._rival}, in logits"
        measure = measure if case.has_rival else f"the log-probability of {self._word}"
        source = "its value on the twin" if case.twin else "its usual value on plain English"
        notes.append(
            f"The measure is {measure}. Measured is what that loses when one {self.noun} is "
            f"patched: given {source}. Contribution estimates that, but misses how later layers "
            "can make up for a loss."
        )
        if count > 1:
            notes.append(
                f"Figures are means over {count:,} prompts, with 95% intervals. Tokens and the "
                "drawing are the first prompt's."
            )
        return notes

    def verdict(self) -> str:
        case, figures = self.cases[0], self.figures
        if not case.twin:
            said = self._without_twin()
        elif figures.undone is not None:
            said = self._with_twin()
        else:
            both = f"({self._level(self.tests.plain)} against {self._level(self._reference)})"
            if figures.difference > -SMALLEST_DIFFERENCE:
                return (
                    f"Nothing to explain: the text and its twin favour {self._word} alike {both}."
                )
            return f"The text favours {self._word} less than its twin does {both}. Swap the two."
        return " ".join([*said, *self._on_attention()])

    def _with_twin(self) -> list[str]:
        tests, figures = self.tests, self.figures
        plain, twin = self._level(tests.plain), self._level(self._reference)
        said = [
            f"{self._subject} is {plain} on the text and {twin} on its twin.",
            f"Together, {self._listed} undo {self._share(tests.together)} of that difference; "
            f"random ones undo {self._share(tests.random, has_interval=False)}.",
        ]
        if tests.held_out is not None:
            said.append(f"On prompts that did not pick them, it is {self._share(tests.held_out)}.")
        alone, none = figures.kept_alone or 0, figures.kept_by_none or 0
        remains = f"with every other {self.noun} patched, {whole_percent(alone)} remains"
        remains += ", since some of those push against it" * (round(alone, 2) > 1)
        if none >= MOST:
            enough = f"Even with every {self.noun} patched, {whole_percent(none)} remains."
        else:
            enough = f"They are {'' if alone >= ENOUGH else 'not '}enough alone: {remains}."
        return [*said, *self._instead(), enough]

    def _without_twin(self) -> list[str]:
        tests, figures = self.tests, self.figures
        plain, patched, random = map(self._level, (tests.plain, tests.together, tests.random))
        said = [
            f"{self._subject} is {plain}.",
            f"With {self._listed} at their usual values it is {patched}; with random ones, "
            f"{random}.",
        ]
        if tests.held_out is not None:
            said.append(f"On prompts that did not pick them, it is {self._level(tests.held_out)}.")
        is_enough = (figures.kept_alone or 0) >= ENOUGH
        enough = (
            f"They are {'' if is_enough else 'not '}enough alone: with every other {self.noun} at "
            f"its usual value it is {self._level(tests.all_others)}."
        )
        return [*said, *self._instead(), enough]

    def _instead(self) -> list[str]:
        top = int(self.tests.top_token[0])
        is_changed = len(self.cases) == 1 and top != self.next_token.argmax()
        return [f"The model then predicts {self._token(top)}."] if is_changed else []

    def _on_attention(self) -> list[str]:
        if not self.figures.points_to_attention:
            return []
        tests, noun = self.tests, self.probe.noun
        said = (
            f"Attention heads matter more here: they write {tests.by_heads.mean():+.2f} straight "
            f"to the measure, and {noun}s {tests.by_neurons.mean():+.2f}."
        )
        return [said]

    def _share(self, patched: np.ndarray, has_interval: bool = True) -> str:
        """A ratio of means. Its interval is that of what the ratio leaves unexplained."""
        drops, differences = self.tests.plain - patched, self.tests.plain - self._reference
        share = drops.mean() / differences.mean()
        _, _, margin = clustered_mean(list((drops - share * differences)[:, None]))
        if margin is None or not has_interval:
            return whole_percent(share)
        low, high = (whole_percent(share + sign * margin / differences.mean()) for sign in (-1, 1))
        return f"{whole_percent(share)} ({low} to {high})"

    def _level(self, measures: np.ndarray) -> str:
        """A lead in logits, or a probability: of several prompts, the geometric mean."""
        mean = measures.mean()
        return f"{mean:+z.2f}" if self.cases[0].has_rival else percent(math.exp(mean))

    @property
    def _reference(self) -> np.ndarray:
        return self.tests.everything if self.tests.twin is None else self.tests.twin

    @property
    def _subject(self) -> str:
        if self.cases[0].has_rival:
            return f"The lead of {self._word} over {self._rival}"
        return f"The {'typical ' * (len(self.cases) > 1)}probability of {self._word}"

    @property
    def _listed(self) -> str:
        return f"the top {self.count} {self.noun}{'s' * (self.count != 1)}"

    @property
    def _word(self) -> str:
        return quoted(self.word) if self.word else "the next word"

    @property
    def _rival(self) -> str:
        return quoted(rival) if (rival := self._spelled(-1)) else "its rival"

    def _token(self, token: int) -> str:
        return quoted(self.probe.tokens.texts[token])

    def _spelled(self, which: int) -> str | None:
        words = {self.probe.tokens.decode(case.words[which]) for case in self.cases}
        return words.pop() if len(words) == 1 else None


def percent(probability: float) -> str:
    """To two digits."""
    if probability < 1e-5:
        return "under 0.001%"
    return f"{float(f'{100 * probability:.2g}'):g}%"


def whole_percent(share: float) -> str:
    return f"{round(100 * share)}%"
