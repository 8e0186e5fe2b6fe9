"""The count graphs of Lim and Lauw's topic-metrics.

vocab_count.pkl    {word: occurrences}; a word's id is its place in alphabetical order
histogram.csv      lines of `length,documents`
10/single.pkl      {id: windows}, for window size 10
10/joint/7.pkl     {id: windows shared with word 7}; each pair is in both words' files

The authors' notebooks read the last two as 10_single.pkl and 10/7.pkl.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from topicscope.ingest.readers.files import open_file
from topicscope.ingest.readers.limits import MAX_VOCABULARY_SIZE
from topicscope.ingest.readers.pickles import load_file
from topicscope.ingest.readers.remedies import without_flags
from topicscope.warehouse.errors import TopicscopeError, require_between, unknown
from topicscope.warehouse.spelling import lower_case

SINGLE = "single.pkl"


@dataclass(frozen=True)
class Window:
    size: int
    total_windows: int
    word_counts: np.ndarray  # By the files' own ids, as everything here is.
    joint: Path

    def partners(self, word_id: int) -> tuple[np.ndarray, np.ndarray]:
        """The words that share a window with this one, and how many they share."""
        path = self.joint / f"{word_id}.pkl"
        if not self.word_counts[word_id] and not path.exists():
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        return _counts_by_id(path, len(self.word_counts))


@dataclass(frozen=True)
class CountGraphs:
    words: list[str]
    frequencies: np.ndarray | None  # None where the vocabulary only gives ids.
    lengths: dict[int, int]  # Documents of each length.
    windows: list[Window]

    def content_hash(self) -> str:
        digest = hashlib.sha256(repr((self.words, sorted(self.lengths.items()))).encode())
        for window in self.windows:
            digest.update(np.append(window.word_counts, window.size).tobytes())
            for word_id in np.flatnonzero(window.word_counts):
                digest.update((window.joint / f"{word_id}.pkl").read_bytes())
        return digest.hexdigest()


def open_count_graphs(
    folder: str | Path,
    sizes: Sequence[int] | None,
    vocabulary: str | Path | None,
    histogram: str | Path | None,
) -> CountGraphs:
    """Read all but the joint counts, and check that their files are there."""
    folder = Path(folder).expanduser().absolute()
    places = _window_folders(folder, sizes)
    beside = [folder, folder.parent] if _single_file(folder).exists() else [folder]
    words, frequencies = _read_vocabulary(_find(vocabulary, beside, "*vocab*.pkl", "--vocabulary"))
    lengths = _read_histogram(_find(histogram, beside, "*hist*.csv", "--histogram"))
    windows = [
        _read_window(size, place, len(words), frequencies is not None, lengths)
        for size, place in places.items()
    ]
    return CountGraphs(words, frequencies, lengths, windows)


def _single_file(window_folder: Path) -> Path:
    beside = window_folder.parent / f"{window_folder.name}_{SINGLE}"
    return beside if beside.exists() else window_folder / SINGLE


def _window_folders(folder: Path, sizes: Sequence[int] | None) -> dict[int, Path]:
    if _single_file(folder).exists():
        if not folder.name.isdecimal() and len(sizes or ()) != 1:
            raise TopicscopeError(f"Say with --window which one size {folder} was counted with.")
        found = {int(folder.name) if folder.name.isdecimal() else (sizes or [0])[0]: folder}
    else:
        places = (place for place in folder.glob("*") if _single_file(place).exists())
        found = {int(place.name): place for place in places if place.name.isdecimal()}
    if not found:
        raise TopicscopeError(
            f"{folder} holds no count graphs. It needs a folder for each window size, such as 10/, "
            f"with {SINGLE} and joint/, or with 10_{SINGLE} beside it."
        )
    for size in sizes or ():
        if size not in found:
            raise unknown("window", size, map(str, sorted(found)))
    return {size: found[size] for size in sorted(sizes or found)}


def _find(given: str | Path | None, folders: list[Path], pattern: str, flag: str) -> Path:
    if given is not None:
        return Path(given).expanduser()
    found = next((paths for place in folders if (paths := sorted(place.glob(pattern)))), [])
    if len(found) != 1:
        names = ", ".join(path.name for path in found) or "none"
        raise TopicscopeError(
            f"{folders[0]} needs one file like {pattern}, and has {names}. Name it with {flag}."
        )
    return found[0]


def _read_vocabulary(path: Path) -> tuple[list[str], np.ndarray | None]:
    entries = _load_dict(path)
    require_between(f"The number of words in {path}", len(entries), 1, MAX_VOCABULARY_SIZE)
    if not all(isinstance(w, str) and _is_count(number) for w, number in entries.items()):
        raise TopicscopeError(f"{path} does not map words to counts or to ids.")
    has_ids = sorted(entries.values()) == list(range(len(entries)))
    as_written = sorted(entries, key=entries.__getitem__) if has_ids else sorted(entries)
    words = [lower_case(word) for word in as_written]
    word, cases = Counter(words).most_common(1)[0]
    if cases > 1:
        raise TopicscopeError(
            f"{path} has {word!r} in several cases, whose window counts cannot be added up. "
            "Count lower-case text."
        )
    return words, None if has_ids else np.array([entries[word] for word in as_written], np.int64)


def _read_histogram(path: Path) -> dict[int, int]:
    lengths: Counter[int] = Counter()
    with without_flags(), open_file(path) as file:
        for number, line in enumerate(file.lines(), 1):
            cells = [cell.strip() for cell in line.split(",")]
            if len(cells) == 2 and all(cell.isdecimal() and len(cell) < 12 for cell in cells):
                lengths[int(cells[0])] += int(cells[1])
            elif number > 1 and line.strip():
                raise TopicscopeError(f"{path}, line {number:,}, is not `length,documents`.")
    return dict(lengths)


def _read_window(
    size: int, folder: Path, words: int, is_counted: bool, lengths: dict[int, int]
) -> Window:
    single = _single_file(folder)
    joint = folder / "joint" if (folder / "joint").exists() or single.parent == folder else folder
    ids, counts = _counts_by_id(single, words)
    # A vocabulary from before shortlisting would give every count to the wrong word.
    if len(ids) and ids.max() + 1 < words and is_counted:
        raise _other_vocabulary(single, ids.max() + 1, words)
    word_counts = np.zeros(words, np.int64)
    word_counts[ids] = counts
    # As topic-metrics has it: even an empty document is one window.
    total = sum(n * (max(1, length - size + 1) if size else 1) for length, n in lengths.items())
    if not 0 < word_counts.max() <= total:
        raise TopicscopeError(
            f"The commonest word of {single} is in {word_counts.max():,} windows, and the "
            f"histogram gives {total:,} of size {size}. Check --window and --histogram."
        )
    present = {path.name for path in joint.glob("*.pkl")}
    if missing := [each for each in ids[counts > 0] if f"{each}.pkl" not in present]:
        raise TopicscopeError(
            f"{joint} lacks {len(missing):,} of its files, such as {missing[0]}.pkl. "
            "Is the download whole?"
        )
    return Window(size, total, word_counts, joint)


def _counts_by_id(path: Path, words: int) -> tuple[np.ndarray, np.ndarray]:
    graph = _load_dict(path)
    try:
        ids = np.fromiter(graph, np.float64, len(graph))
        counts = np.fromiter(graph.values(), np.float64, len(graph))
        both = np.concatenate([ids, counts])
        is_whole = bool(np.all((both >= 0) & (both < 2**53) & (both == np.floor(both))))
    except (TypeError, ValueError, OverflowError):
        is_whole = False
    if not is_whole:
        raise TopicscopeError(f"{path} does not map word ids to whole counts. Is it a score graph?")
    if ids.max(initial=0) >= words:
        raise _other_vocabulary(path, int(ids.max()) + 1, words)
    return ids.astype(np.int64), counts.astype(np.int64)


def _other_vocabulary(path: Path, ids: int, words: int) -> TopicscopeError:
    return TopicscopeError(
        f"{path} numbers {ids:,} words, but the vocabulary has {words:,}. "
        "Give --vocabulary the one that it was counted with."
    )


def _load_dict(path: Path) -> dict[Any, Any]:
    loaded = load_file(path)
    if not isinstance(loaded, dict):
        raise TopicscopeError(f"{path} holds a {type(loaded).__name__}, where a dict should be.")
    return loaded


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and 0 <= value < 2**53
