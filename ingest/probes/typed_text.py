"""What a model expects after a typed text, for the dashboard."""

import pyarrow as pa

from topicscope.ingest.models.prompts import read_prompt
from topicscope.ingest.probes.probe import Probe
from topicscope.warehouse.results import with_details


def likely_tokens(probe: Probe, text: str, count: int, chat: bool | None = None) -> pa.Table:
    """token and probability: what the model most expects after the text."""
    prompt = read_prompt(probe.checkpoint, text, chat)
    with probe.in_use():
        scores = probe.decoder.next_token(prompt.ids, opening=prompt.opening)
    probabilities, tokens = scores.exp().topk(count)
    texts = [probe.tokens.texts[token] for token in tokens]
    rows = pa.table({"token": texts, "probability": probabilities.numpy()})
    return with_details(rows, "likely_tokens", has_chat=probe.tokens.has_chat)
