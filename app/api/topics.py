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
        with no word that the set knows has one row, of NULLs. Nothing is stored.
        """
        from topicscope.ingest.topic_sets.assign import assign
        from topicscope.warehouse.tables.topic_names import require_assignable

        require_assignable(self._database, settings.topic_set)
        return assign(self._database, settings)

    def report(self, topic_set: str, out: str | Path, *, documents: int = 3) -> Path:
        """Write a set's topics, scores, shares and typical documents as one HTML file.

        It works offline, and quotes up to `documents` documents for each topic. Returns its path.
        """
        from topicscope.dashboards.pages.sets.report import write_report

        return write_report(self._database, topic_set, Path(out).expanduser(), documents)

    def rename(self, topic_set: str, topic_id: int, name: str) -> "pa.Table":
        """Give a topic a name of your own. Returns its set, id, name and words."""
        from topicscope.warehouse.tables.topic_names import rename_topic

        return rename_topic(self._database, topic_set, topic_id, name)
