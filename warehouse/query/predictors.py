"""The stored rows from which neurons' activations are predicted."""

import shlex
from collections.abc import Sequence

from topicscope import sql
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.rows import Row


def read_predictors(
    database: Database, model: str, neurons: Sequence[tuple[int, int]], run: str | None
) -> tuple[list[Row], list[Row]]:
    """(a row for each sign of each neuron, the concepts that they need).

    The neurons can be of several runs, so the concepts are numbered afresh, by their place.
    """
    places = {"layers": [layer for layer, _ in neurons], "neurons": [each for _, each in neurons]}
    sides = database.rows(sql.query("predictors"), {"model": model, "run": run, **places})
    found = {(side["layer"], side["neuron"]) for side in sides}
    for layer, neuron in (place for place in neurons if place not in found):
        subject = f"Run {run!r} has not" if run else "No run has"
        raise TopicscopeError(
            f"{subject} explained neuron {layer}.{neuron} of {model}. "
            f"`topicscope explain {shlex.quote(model)} --layers {layer}` explains its layer."
        )
    used = {(side["run_id"], concept) for side in sides for concept in side["concepts"]}
    wanted = {"runs": [run_id for run_id, _ in used], "concepts": [each for _, each in used]}
    concepts = database.rows(sql.query("concepts_with_parts"), wanted)
    numbers = {(row["run_id"], row.pop("concept_id")): at for at, row in enumerate(concepts)}
    for rows, column in ((sides, "concepts"), (concepts, "parts")):
        for row in rows:
            run_id = row.pop("run_id")
            row[column] = [numbers[run_id, concept] for concept in row[column]]
    return sides, concepts
