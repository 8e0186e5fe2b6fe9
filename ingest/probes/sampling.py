"""Letting a model write, with or without a change to its neurons."""

from itertools import takewhile

import torch
from torch import Tensor

from topicscope.ingest.engine.progress import Advance
from topicscope.ingest.models.edits import Edit
from topicscope.ingest.models.tokens import Passages
from topicscope.ingest.models.writing import write
from topicscope.ingest.probes.probe import Probe

BATCH_PROMPTS = 32
# Text is drawn from this many of the likeliest tokens, at this temperature.
TOP_TOKENS = 50
TEMPERATURE = 0.8


def continue_prompts(
    probe: Probe,
    prompts: Passages,
    count: int,
    seed: int,
    advance: Advance,
    *,
    edit: Edit | None = None,
    may_end: bool = False,
) -> list[list[int]]:
    """Up to `count` more tokens for prompts of one length that include their opening.

    With `may_end` a special token ends a text, as it does a chat model's answer. Otherwise none is
    drawn. A seed gives the same random draws whatever the edit, so texts differ by that alone.
    """
    generator, special = torch.Generator().manual_seed(seed % 2**63), probe.tokens.special
    unused = [token for token in probe.tokens.unwritable if token not in special]

    def choose(step: int, logits: Tensor) -> Tensor:
        scores = logits.cpu()
        scores[:, unused if may_end and step else probe.tokens.unwritable] = -torch.inf
        lowest = scores.topk(min(TOP_TOKENS, scores.shape[1])).values[:, -1:]
        scores = scores.masked_fill(scores < lowest, -torch.inf) / TEMPERATURE
        advance(len(scores))
        luck = torch.rand(scores.shape, generator=generator).log_().neg_().log_()  # Gumbel's trick
        return (scores - luck).argmax(dim=1)

    batches = (prompts[at : at + BATCH_PROMPTS] for at in range(0, len(prompts), BATCH_PROMPTS))
    with probe.editing(edit):
        texts = [text for batch in batches for text in write(probe.decoder, batch, count, choose)]
    return [list(takewhile(lambda token: token not in special, text.tolist())) for text in texts]
