"""The run that a command reads when none is named. The macro `ranked_runs` has the rule."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.neurons import DIRECTION, FIRES, NEURON_PATHS
from topicscope.warehouse.tables.models import Model
from topicscope.warehouse.tables.runs import Run, find_run, list_runs

# The kinds of run that have pools and topics. The papers' outputs prefer the second order.
EXPLAIN_FIRST = ("explain", "mine", "zstm")
MINING_KINDS = ("mine", "zstm", "explain")
SHOWN_PATHS = (*NEURON_PATHS, DIRECTION, FIRES)
EXPLAINED_PATHS = (FIRES, "hi-i")


def ranked_runs(
    connection: DuckDBPyConnection,
    model: Model | None,
    name: str | None = None,
    kinds: Sequence[str] = EXPLAIN_FIRST,
    *,
    paths: Sequence[str] | None = None,
    layers: Sequence[int] | None = None,
    neuron: int | None = None,
) -> list[Run]:
    """The runs that hold any such neuron, the best first. `name` leaves only the run so named."""
    runs = [find_run(connection, name)] if name else list_runs(connection)
    fitting = {run.name: run for run in runs if model is None or run.model_id == model.model_id}
    query = "select run from ranked_runs(?, ?, ?, ?) where is_holder order by rank"
    ranked = connection.execute(query, [kinds, paths, layers, neuron]).fetchall()
    return [fitting[run] for (run,) in ranked if run in fitting]


def nothing_mined(model: Model | None, name: str | None) -> TopicscopeError:
    subject = f"Run {name!r} has not mined" if name else "No run has mined"
    return TopicscopeError(
        f"{subject} {model.name if model else 'any neurons'}. "
        "`topicscope explain` or `topicscope mine` does that."
    )
