"""From a file, a folder, a glob or an hf:// path to files on this machine."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from topicscope.ingest.readers.texts import OCTIS_CORPUS, OCTIS_VOCABULARY
from topicscope.warehouse.errors import TopicscopeError, first_line

HUB_PATH = re.compile(
    r"hf:/+datasets/(?P<repo>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(?P<pattern>.*))?"
)
# What lies beside the data in a folder, and is no part of it.
SIDE_FILE = re.compile(
    r"[._~].*|(?i:readme|licen[cs]e)(\..*)?|(?i:thumbs\.db|desktop\.ini|dataset_infos?\.json)"
    r"|metadata\.(csv|jsonl?)|.*\.duckdb(\.wal|\.work)?"
)


class Location(NamedTuple):
    path: Path
    folder: Path | None = None  # The folder that the user named, if the file was found in one.


def locate(source: str | os.PathLike[str]) -> list[Location]:
    """The files, in an order that is the same on every machine."""
    name = os.fspath(source)
    if re.match(r"hf:/", name.replace("\\", "/")):
        found = _matches(_download(name.replace("\\", "/")))
    elif re.match(r"(?:https?|ftp|s3|gs):/", name):
        raise TopicscopeError(f"Cannot fetch {name}: download it first, or give an hf:// path.")
    else:
        found = _matches(os.path.expanduser(name)) if name else []  # noqa: PTH111
    if not found:
        raise TopicscopeError(f"There is no file or folder {name}.")
    locations = [
        location
        for path in found
        for location in (_in_folder(path) if path.is_dir() else [Location(path)])
    ]
    if not locations:
        raise TopicscopeError(f"The corpus is empty: {name} holds no files.")
    return locations


def _matches(pattern: str) -> list[Path]:
    if os.path.exists(pattern):  # noqa: PTH110 (Path.exists raises on a name that is too long.)
        return [Path(pattern)]
    paths = sorted(map(Path, glob.glob(pattern, recursive=True)), key=_natural)  # noqa: PTH207
    return [path for path in paths if "**" not in pattern or not path.is_dir()]


def _in_folder(folder: Path) -> list[Location]:
    if (folder / OCTIS_CORPUS).is_file():
        return [Location(folder / OCTIS_CORPUS)]
    if {path.name for path in folder.iterdir()} == {OCTIS_VOCABULARY, "metadata.json"}:
        raise TopicscopeError(
            f"{folder} is an OCTIS folder without its {OCTIS_CORPUS}. It holds no documents, "
            f"but its {OCTIS_VOCABULARY} can be the vocabulary of a corpus of other text."
        )
    return [Location(path, folder) for path in _walk(folder)]


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=_natural):
        if SIDE_FILE.fullmatch(path.name):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(path)


def _natural(path: Path) -> tuple[str, str]:
    """A sort key that puts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()), path.name


def _download(name: str) -> str:
    """Fetch the matching files into Hugging Face's cache. Returns their pattern there."""
    from huggingface_hub import snapshot_download

    parts = HUB_PATH.fullmatch(name)
    if not parts:
        raise TopicscopeError(f"Write {name} as hf://datasets/OWNER/NAME[@REVISION]/FILES.")
    pattern = (parts["pattern"] or "").strip("/")
    flat = pattern.replace("**/", "*")  # In the hub's patterns, * crosses folders.
    try:
        folder = snapshot_download(
            parts["repo"],
            repo_type="dataset",
            revision=parts["revision"] and unquote(parts["revision"]),
            allow_patterns=[flat, f"{flat}/*"] if pattern else None,
        )
    except Exception as error:  # The hub's errors share no base class with its HTTP client's.
        raise TopicscopeError(
            f"Cannot download {name}: {first_line(error)} Check the name and the connection; "
            "for a gated data set, run `hf auth login`."
        ) from error
    return f"{glob.escape(str(folder))}/{pattern}"
