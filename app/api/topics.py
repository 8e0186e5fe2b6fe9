"""Using a stored topic set."""

from pathlib import Path
from typing import TYPE_CHECKING

from topicscope.api.base import Methods, takes
from topicscope.ingest.topic_sets.settings import AssignSettings

if TYPE_CHECKING:
    import pyarrow as pa


class TopicMethods(Methods):
    @takes(AssignSettings)
    def assign(self, settings: AssignSettings) -> "pa.Table":
        """The topics of documents under a stored set: document_id, topic_id, weight and name.

        `sources` is as for `add_corpus`; without it, the set's own documents are given. A document
        that is unlike the set's own has one row, of NULLs. Nothing is stored.
        """
        from topicscope.ingest.topic_sets.assign import assign
        from topicscope.warehouse.tables.topic_names import require_assignable

        require_assignable(self._database, settings.topic_set)
        return assign(self._database, settings)

    def report(
        self, topic_set: str, out: str | Path, *, documents: int = 3, title: str | None = None
    ) -> Path:
        """Write a set's topics, their sizes and their scores as one HTML file. Returns its path.

        It works offline, and quotes a short passage of up to `documents` documents for each topic,
        with contact details masked.
        """
        from topicscope.dashboards.pages.sets.report import write_report

        return write_report(self._database, topic_set, Path(out).expanduser(), documents, title)

    def rename(self, topic_set: str, topic_id: int, name: str) -> "pa.Table":
        """Give a topic a name of your own. Returns its set, id, name and words."""
        from topicscope.warehouse.tables.topic_names import rename_topic

        return rename_topic(self._database, topic_set, topic_id, name)
