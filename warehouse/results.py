"""A result's kind, and what it says beyond its rows. Both travel in the Arrow table's metadata."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pyarrow as pa

KEY = b"topicscope"

Kind = Literal[
    "neuron",  # show, for LAYER.NEURON
    "path",  # show, for PATH LAYER NEURON
    "neuron_matches",  # search, in runs of explain
    "topic_matches",  # search, in a run of mine
    "activations",
    "find",
    "ablate",
    "steer",
    "contributions",  # trace
    "likely_tokens",  # On the Trace page
    "writes",  # trace --by write
]


def with_details(
    rows: "pa.Table", kind: Kind, notes: Sequence[str] = (), **more: Any
) -> "pa.Table":
    """The rows with their kind, `notes` to show beside them, and any other JSON values."""
    return rows.replace_schema_metadata({KEY: json.dumps({"kind": kind, "notes": notes, **more})})


def details(rows: "pa.Table") -> dict[str, Any]:
    """What a result says beyond its rows: `kind`, `notes`, and whatever its method documents."""
    return json.loads((rows.schema.metadata or {}).get(KEY, '{"kind": null, "notes": []}'))
