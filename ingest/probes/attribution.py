"""`trace` by contribution: the MLP neurons that make a text's next token likely."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.edits import Edit, holding
from topicscope.ingest.models.prompts import Prompt, read_prompt, spellings_of
from topicscope.ingest.probes.find import highest
from topicscope.ingest.probes.probe import Probe, ordinary_baseline
from topicscope.ingest.probes.settings import TraceSettings
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import with_details


def attribute(probe: Probe, database: Database, settings: TraceSettings) -> pa.Table:
    """A row for each neuron that raises the next token's log-probability most, best first.

    `contribution` is (activation - usual) x gradient, summed over the text; `by_token` has its
    terms, and `position` is that of the largest. `measured` is what the log-probability really
    loses with the neuron held at its usual activation. The details hold the text's `tokens`.
    """
    layers = probe.chosen_layers(settings.layers)
    prompt = read_prompt(probe.checkpoint, settings.text, settings.chat, "Trace its end alone.")
    pieces, other = prompt.tokens, settings.against
    others = None if other is None else [read_prompt(probe.checkpoint, other, prompt.is_chat).ids]
    with probe.in_use():
        decoder = probe.decoder
        usual = (probe.baseline(others) if others else probe.once(ordinary_baseline)).means
        word = choose_word(probe, prompt, settings.next)
        seen: list[Tensor] = []

        def watch(_: int, values: Tensor) -> Tensor:
            seen.append(values.requires_grad_())
            return values

        with torch.inference_mode(False), torch.enable_grad():
            predicted = log_probability(decoder, prompt, word, watch)
            slopes = torch.autograd.grad(predicted, seen)
        text = slice(len(prompt.opening), len(prompt.opening) + len(prompt.ids))
        activations, gradients = (
            torch.stack([layer.detach()[0, text] for layer in each], dim=1).cpu()
            for each in (seen, slopes)
        )
        terms = gradients.mul_(activations - usual)
        sums = torch.full_like(usual, -torch.inf)
        sums[layers] = terms.sum(dim=0)[layers]
        found = highest(sums, max(settings.top, settings.limit), -torch.inf)
        places = torch.stack(found, dim=1).tolist()
        edits = (holding(layer, n, usual[layer, n]) for layer, n in places[: settings.top])
        measured = [
            (predicted - log_probability(decoder, prompt, word, edit)).item() for edit in edits
        ]
        by_token = terms[:, *found].T
        positions = by_token.argmax(dim=1)
        strongest = activations[positions, *found]
        promoted = probe.promoted(*found, torch.where(strongest < usual[found], -1, 1))
        warnings = probe.warnings
    probability, spelled = predicted.exp().item(), probe.tokens.decode(word)
    columns = {
        "rank": np.arange(len(places)) + 1,
        "layer": found[0].numpy(),
        "neuron": found[1].numpy(),
        "contribution": sums[found].numpy(),
        "measured": pa.array(measured + [None] * (len(places) - len(measured)), pa.float32()),
        "position": positions.numpy(),
        "token": [pieces[position] for position in positions],
        "activation": strongest.numpy(),
        "usual": usual[found].numpy(),
        "promotes": promoted,
        "label": probe.labels(database, *found),
        "next_token": [spelled] * len(places),
        "probability": [probability] * len(places),
        "by_token": pa.array(by_token.tolist(), pa.list_(pa.float32())),
    }
    notes = [
        prompt.note,
        f"Why {spelled!r}? It comes next with probability {probability:.3g}.",
        "Contributions to its log-probability are estimated from gradients. Measured is what it "
        "really loses with the neuron held at its usual activation.",
    ]
    return with_details(pa.table(columns), "contributions", notes + warnings, tokens=prompt.pieces)


def choose_word(probe: Probe, prompt: Prompt, typed: str | None) -> list[int]:
    """The predicted token, or all the tokens of the typed word as the model would write it."""
    if typed is None:
        return [int(probe.decoder.next_token(prompt.ids, opening=prompt.opening).argmax())]
    spellings = spellings_of(probe.checkpoint, typed)
    if len(prompt.ids) + max(map(len, spellings)) - 1 > probe.longest:
        raise TopicscopeError(f"The context of {probe.checkpoint.name} has no room for {typed!r}.")
    return max(spellings, key=lambda word: log_probability(probe.decoder, prompt, word).item())


def log_probability(
    decoder: Decoder, prompt: Prompt, word: list[int], edit: Edit | None = None
) -> Tensor:
    token_ids, _ = decoder.padded([prompt.ids + word[:-1]], prompt.opening)
    logits = decoder.head.logits(decoder.outputs(token_ids, edit)[0, -len(word) :])
    return logits.log_softmax(dim=-1)[range(len(word)), word].sum()
