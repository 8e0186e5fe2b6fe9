"""Two quick readings of a typed text, for the dashboard."""

import pyarrow as pa
import torch

from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.prompts import read_prompt
from topicscope.ingest.probes.probe import Probe
from topicscope.warehouse.results import with_details


@torch.no_grad()
def neuron_activations(probe: Probe, text: str, layer: int, neuron: int) -> pa.Table:
    """position, token and activation: one MLP neuron at each token of the text."""
    prompt = read_prompt(probe.checkpoint, text, chat=False)
    with probe.in_use():
        forward = ForwardPass(probe.decoder, [prompt.ids], prompt.opening)
        *_, found = (forward.run_block(each, neuron).tolist() for each in range(layer + 1))
    return pa.table({"position": range(len(found)), "token": prompt.pieces, "activation": found})


def likely_tokens(probe: Probe, text: str, count: int, chat: bool | None = None) -> pa.Table:
    """token and probability: what the model most expects after the text."""
    prompt = read_prompt(probe.checkpoint, text, chat)
    with probe.in_use():
        scores = probe.decoder.next_token(prompt.ids, opening=prompt.opening)
    probabilities, tokens = scores.exp().topk(count)
    texts = [probe.tokens.texts[token] for token in tokens]
    rows = pa.table({"token": texts, "probability": probabilities.numpy()})
    return with_details(rows, "likely_tokens", has_chat=probe.tokens.has_chat)
