"""What the demo reads, and how much of it."""

from dataclasses import dataclass
from typing import Any

from topicscope.ingest.engine import settings as common

DECODER = "openai-community/gpt2"
ENCODER = "distilbert/distilbert-base-uncased"

# Enough text for common patterns, at a fifth of the default.
EXPLAINED: dict[str, Any] = {"token_budget": 20_000, "word_contexts": 1}
# These are explained first, so that there is an answer to read while the rest are.
FIRST_NEURONS: dict[str, Any] = {"layers": 0, "neurons": "0-127"}

# A slice of every layer that holds the neuron of Lim and Lauw's Table 3, 11.245.
LAYER = 11
NEURONS = "0-255"

# 300 Australian news stories that ship with gensim (Lee, Pincombe and Welsh, 2005).
CORPUS = "lee-news"
CORPUS_FILE = "lee_background.cor"
TOKENS = 8_000
TOPICS = 10


@dataclass(frozen=True, kw_only=True)
class DemoSettings(common.Settings):
    seed: common.Seed = 0
    workers: common.Workers = None
    device: common.Device = None
