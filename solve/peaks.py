"""The places that show a neuron at work, kept while its activations stream past."""

from typing import NamedTuple

import numpy as np

from topicscope.solve.kernel import kernel

STRONGEST = 10
# The top contexts alone flatter an explanation, so those nearest these shares of the peak follow.
WEAKER = np.array([0.6, 0.4, 0.2], np.float32)


class Peaks(NamedTuple):
    """Each is [neurons, slots]: the strongest passages in no order, and then the weaker ones."""

    heights: np.ndarray  # 0 in an empty slot.
    places: np.ndarray  # Counted through the whole text.
    windows: np.ndarray  # With one more axis: the activations around the place, or NaN.
    before: int  # The place's index in a window.

    @classmethod
    def empty(cls, neurons: int, before: int, after: int) -> "Peaks":
        shape = neurons, STRONGEST + len(WEAKER)
        windows = np.zeros((*shape, before + 1 + after), np.float32)
        return cls(np.zeros(shape, np.float32), np.zeros(shape, np.int64), windows, before)

    def of(self, neurons: np.ndarray) -> "Peaks":
        return Peaks(
            self.heights[neurons], self.places[neurons], self.windows[neurons], self.before
        )

    def add(self, values: np.ndarray, starts: np.ndarray, with_weaker: bool) -> None:
        """`values` is [tokens, neurons] for the passages that `starts` bounds.

        Weaker places are measured against the peak so far, so ask for them only late in the text.
        """
        shares = WEAKER if with_weaker else WEAKER[:0]
        _add(self, values, starts, self.heights.max(axis=1)[:, None] * shares)

    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """(neurons, slots), each neuron's from the highest down. No passage is there twice."""
        heights = self.heights.copy()
        weaker = heights[:, STRONGEST:]
        weaker *= weaker < heights[:, :STRONGEST].min(axis=1, keepdims=True)
        order = np.lexsort([self.places, -heights])
        heights, places = (np.take_along_axis(each, order, 1) for each in (heights, self.places))
        is_new = np.diff(places, axis=1, prepend=-1) != 0
        neurons, ranks = np.nonzero((heights > 0) & is_new)
        return neurons, order[neurons, ranks]


@kernel
def _add(peaks: Peaks, values: np.ndarray, starts: np.ndarray, targets: np.ndarray) -> None:
    highest = np.empty(values.shape[1], np.float32)
    for passage in range(len(starts) - 1):
        rows = values[starts[passage] - starts[0] : starts[passage + 1] - starts[0]]
        highest[:] = 0
        for row in rows:
            for neuron in range(len(highest)):
                highest[neuron] = max(highest[neuron], row[neuron])
        for neuron, height in enumerate(highest):
            heights = peaks.heights[neuron]
            lowest = heights[:STRONGEST].argmin()
            if height > heights[lowest]:
                _keep(peaks, neuron, lowest, rows[:, neuron], starts[passage])
            for index, target in enumerate(targets[neuron]):
                if abs(height - target) < abs(heights[STRONGEST + index] - target):
                    _keep(peaks, neuron, STRONGEST + index, rows[:, neuron], starts[passage])


@kernel
def _keep(peaks: Peaks, neuron: int, slot: int, passage: np.ndarray, start: int) -> None:
    place, window = passage.argmax(), peaks.windows[neuron, slot]
    peaks.heights[neuron, slot], peaks.places[neuron, slot] = passage[place], start + place
    for index in range(len(window)):
        source = place - peaks.before + index
        window[index] = passage[source] if 0 <= source < len(passage) else np.nan
