"""The Python API. Methods import their jobs when called, so that reading never loads torch."""

from topicscope.api.activations import ActivationMethods
from topicscope.api.demo import DemoMethods
from topicscope.api.housekeeping import HousekeepingMethods
from topicscope.api.queries import QueryMethods
from topicscope.api.scoring import coherence
from topicscope.api.topics import TopicMethods

__all__ = ["Warehouse", "coherence"]


class Warehouse(DemoMethods, QueryMethods, ActivationMethods, TopicMethods, HousekeepingMethods):
    """A warehouse file, with a method for each command.

    Methods return Arrow tables, raise TopicscopeError on bad input, and leave the file closed.
    """
