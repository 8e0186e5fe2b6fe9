"""Exporting, removing, and starting the dashboard."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from topicscope.api.base import Methods
from topicscope.dashboards.launcher import Dashboard, launch

if TYPE_CHECKING:
    import pyarrow as pa

Names = str | Sequence[str]


class HousekeepingMethods(Methods):
    def export(
        self,
        folder: str | Path,
        *,
        format: str = "parquet",
        runs: Names = (),
        corpora: Names = (),
        models: Names = (),
        relations: Names = (),
        documents: bool = True,
        full: bool = False,
        overwrite: bool = False,
    ) -> "pa.Table":
        """Write the public relations as Parquet, or a smaller warehouse. Returns the files.

        A message at the end says whose text they hold, and so does the manifest.
        """
        import pyarrow as pa

        from topicscope.warehouse.maintenance.disclosure import Filters
        from topicscope.warehouse.maintenance.export import ExportOptions, export

        filters = Filters(_listed(runs), _listed(corpora), _listed(models), documents)
        options = ExportOptions(format, _listed(relations), full, overwrite)
        files = export(self._database, Path(folder).expanduser(), filters, options)
        return pa.Table.from_pylist(files)

    def remove_corpus(self, name: str, *, cascade: bool = False) -> "pa.Table":
        """Remove a corpus and, with `cascade`, the runs made from it. Returns what went."""
        from topicscope.warehouse.maintenance import removal

        return _removed(removal.remove_corpus(self._database, name, cascade=cascade))

    def remove_run(self, names: Names, *, cascade: bool = False) -> "pa.Table":
        """Remove runs and, with `cascade`, those that depend on them. Returns what went."""
        from topicscope.warehouse.maintenance import removal

        return _removed(removal.remove_runs(self._database, _listed(names), cascade=cascade))

    def compact(self) -> None:
        """Shrink the file to what it holds. Removing does this by itself."""
        from topicscope.warehouse.maintenance import removal

        removal.compact(self._database)

    def dashboard(self, port: int | None = None) -> Dashboard:
        """Start the dashboard on loopback, and return once it answers at the result's `url`.

        The `url` holds a token, without which nothing answers. The dashboard runs until its
        `stop()`, the end of a `with` block on it, or the end of this process; `wait()` blocks until
        then. `port` defaults to the first free one from 8501.
        """
        return launch(self._database, port)


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _removed(rows: list[tuple[str, str]]) -> "pa.Table":
    import pyarrow as pa

    return pa.table({"removed": [kind for kind, _ in rows], "name": [name for _, name in rows]})
