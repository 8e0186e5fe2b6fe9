"""The reads behind `show`: a neuron's explanation, or its pools and topics on one path."""

import re
import shlex
from functools import partial
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import fetch_table
from topicscope.warehouse.errors import TopicscopeError, require_between, require_choice
from topicscope.warehouse.neurons import DIRECTION, FIRES, MLP_PATHS, RESIDUAL_PATHS
from topicscope.warehouse.query.run_choice import MINING_KINDS, SHOWN_PATHS, ranked_runs
from topicscope.warehouse.results import with_details
from topicscope.warehouse.tables.models import Model
from topicscope.warehouse.tables.runs import list_runs

if TYPE_CHECKING:
    import pyarrow as pa


def parse_place(
    path: str | None, layer: int | None, neuron: int | None
) -> tuple[str | None, int, int]:
    """(path, layer, neuron) from the arguments of `show`. The path is None for an explanation."""
    if layer is not None and neuron is not None:
        return path, layer, neuron
    if isinstance(path, float):
        raise TopicscopeError('Name the neuron in quotes, as "7.120": as a number that is 7.12.')
    found = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", str(path).strip())
    if found and layer is None and neuron is None:
        return None, int(found[1]), int(found[2])
    given = " ".join(str(part) for part in (path, layer, neuron) if part is not None)
    raise TopicscopeError(
        "Name a neuron as LAYER.NEURON, such as 7.1201, or as PATH LAYER NEURON, such as "
        f"hi-i 7 1201{f', not as {given!r}' if given else ''}."
    )


def show_explanation(
    connection: DuckDBPyConnection, model: Model, layer: int, neuron: int, run_name: str | None
) -> "pa.Table":
    """One row, from the best run of `explain` that has the neuron."""
    _require_place(model, FIRES, layer, neuron)
    holders = partial(ranked_runs, connection, model, run_name, layers=[layer], neuron=neuron)
    if runs := holders(["explain"]):
        place = {"run": runs[0].name, "layer": layer, "neuron": neuron}
        return with_details(fetch_table(connection, sql.query("explanation"), place), "neuron")
    subject = f"Run {run_name!r} has not" if run_name else "No run has"
    message = f"{subject} explained neuron {layer}.{neuron} of {model.name}. "
    message += _how_to_explain(connection, model, layer)
    for path in reversed(MLP_PATHS):
        if holders(paths=[path]):
            command = f"topicscope show {shlex.quote(model.name)} {path} {layer} {neuron}"
            raise TopicscopeError(f"{message} `{command}` prints its mined topics.")
    raise TopicscopeError(message)


def show_neuron(
    connection: DuckDBPyConnection,
    model: Model,
    path: str,
    layer: int,
    neuron: int,
    run_name: str | None,
) -> "pa.Table":
    """A row for each topic on the path, from the best run that has the neuron."""
    require_choice("path", path, SHOWN_PATHS)
    _require_place(model, path, layer, neuron)
    if runs := ranked_runs(
        connection, model, run_name, MINING_KINDS, paths=[path], layers=[layer], neuron=neuron
    ):
        place = {"run": runs[0].name, "path": path, "layer": layer, "neuron": neuron}
        return with_details(fetch_table(connection, sql.query("show"), place), "path")
    subject = f"Run {run_name!r} has not" if run_name else "No run has"
    choice = "--directions FILE" if path == DIRECTION else f"--paths {path}"
    remedy = f"Try `topicscope mine {shlex.quote(model.source)} {choice} --layers {layer}`."
    raise TopicscopeError(
        f"{subject} mined {path} layer {layer} neuron {neuron} of {model.name}. "
        + (_how_to_explain(connection, model, layer) if path == FIRES else remedy)
    )


def _require_place(model: Model, path: str, layer: int, neuron: int) -> None:
    require_between("layer", layer, 0, model.layers - 1)
    if path != DIRECTION:
        width = model.residual_size if path in RESIDUAL_PATHS else model.mlp_size
        require_between("neuron", neuron, 0, width - 1)


def _how_to_explain(connection: DuckDBPyConnection, model: Model, layer: int) -> str:
    advice = f"`topicscope explain {shlex.quote(model.source)} --layers {layer}` does that."
    for run in list_runs(connection):
        if (run.kind, run.model_id) == ("explain", model.model_id) and not run.is_complete:
            return f"{advice} Run {run.name} is unfinished: waiting, or repeating it, may reach it."
    return advice
