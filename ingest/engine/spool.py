"""Finished shards on disk, beside the warehouse, until they are committed or reduced."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from topicscope.warehouse.identity import fingerprint

Tables = dict[str, pa.Table]
T = TypeVar("T")
Work = Callable[[Any], T]  # From a shard's inputs to its results.


class Spool:
    """A folder of Arrow files for each key. A key's folder appears whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        """Whether a key is whole. Files that a power cut left short are dropped."""
        try:
            self.get(key)
        except (OSError, pa.ArrowInvalid):
            self.drop(key)
            return False
        return True

    def put(self, key: str, tables: Tables) -> None:
        draft = self._place(key).with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for name, table in tables.items():
            with pa.ipc.new_file(str(draft / f"{name}.arrow"), table.schema) as writer:
                writer.write_table(table)
        draft.rename(self._place(key))

    def get(self, key: str) -> Tables:
        """The tables, mapped from disk: only the parts that are used take memory."""
        return {
            path.stem: pa.ipc.open_file(pa.memory_map(str(path))).read_all()
            for path in self._place(key).iterdir()
        }

    def drop(self, key: str) -> None:
        """Delete a key. Its folder is renamed first, so that a kill cannot leave half of it."""
        dropped = self._place(key).with_suffix(".dropped")
        shutil.rmtree(dropped, ignore_errors=True)
        with suppress(OSError):
            self._place(key).rename(dropped)
        shutil.rmtree(dropped, ignore_errors=True)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _place(self, key: str) -> Path:
        return self.folder / fingerprint(key)
