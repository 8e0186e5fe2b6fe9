"""A DuckDB warehouse of the topics inside transformer language models."""

import importlib
from typing import TYPE_CHECKING, Any

from topicscope.warehouse.errors import TopicscopeError

if TYPE_CHECKING:
    from topicscope.api import Warehouse, coherence
    from topicscope.dashboards.components.charts import chart
    from topicscope.ingest.probes.own_model import ablated, steered
    from topicscope.warehouse.results import details

__all__ = ["TopicscopeError", "Warehouse", "ablated", "chart", "coherence", "details", "steered"]

_MODULES = {
    "Warehouse": "api",
    "coherence": "api",
    "ablated": "ingest.probes.own_model",
    "steered": "ingest.probes.own_model",
    "details": "warehouse.results",
    "chart": "dashboards.components.charts",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps `topicscope --help` quick.
    if name in _MODULES:
        return getattr(importlib.import_module(f"topicscope.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'topicscope' has no attribute {name!r}")
