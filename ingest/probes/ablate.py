"""`ablate`: what removing a group of neurons does, on a subject or some prompts and elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.engine.progress import Advance
from topicscope.ingest.engine.progress import progress as terminal_progress
from topicscope.ingest.models.devices import in_batches
from topicscope.ingest.models.edits import removing
from topicscope.ingest.models.readout import token_losses
from topicscope.ingest.probes import ablation_wording
from topicscope.ingest.probes.ablation_texts import Text, choose_texts
from topicscope.ingest.probes.cases import Case, read_pairs, run_prompt
from topicscope.ingest.probes.find import rank_neurons
from topicscope.ingest.probes.neuron_groups import group_of, names_of, random_group, read_neurons
from topicscope.ingest.probes.probe import Probe, Progress
from topicscope.ingest.probes.ranking import group_with, rank
from topicscope.ingest.probes.requests import Request, read_request
from topicscope.ingest.probes.saving import new_folder, save_ablated
from topicscope.ingest.probes.settings import AblateSettings
from topicscope.ingest.probes.subjects import (
    READ_PASSAGES,
    Subject,
    subject_of_examples,
    subject_of_words,
)
from topicscope.solve.effects import clustered_mean
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import with_details

BATCH_PASSAGES, LOGIT_ROWS = 16, 160
HURT_TOKENS = 8
SCHEMA = pa.schema(
    dict.fromkeys(("text", "removed"), pa.string())
    | dict.fromkeys(("loss_change", "low", "high", "plain_loss"), pa.float64())
    | dict.fromkeys(("passages", "tokens"), pa.int64())
    | {"source": pa.string(), "hurt_most": pa.list_(pa.string()), "hurt_by": pa.list_(pa.float64())}
)

# For each passage, its [3, tokens] losses: plain, without the chosen neurons and without random.
Losses = list[np.ndarray]


@torch.inference_mode(False)
def ablate(
    probe: Probe,
    database: Database,
    settings: AblateSettings,
    progress: Progress = terminal_progress,
) -> pa.Table:
    """A row for each `text` (pairs, twins, subject, other) and group `removed` (chosen, random).

    On pairs and their twins, the loss is that of the next word less that of any rival. The details
    hold the chosen `neurons`, by name, and the `verdict`.
    """
    folder = None if settings.out is None else new_folder(settings.out)
    group = None
    if settings.neurons is not None:
        group = group_of(read_neurons(settings.neurons, probe.noun), probe.layers, probe.size)
    questions = [] if settings.pairs is None else read_pairs(probe, settings.chat, settings.pairs)
    request = read_request(probe, database, settings, settings.words, settings.passages)
    generator = np.random.default_rng(settings.seed)
    with probe.in_use():
        cases = [question.settle(probe.decoder) for question in questions]
        subject = subject_of_words(probe, request.words) if request.words else None
        if group is None and cases and not (subject or request.examples):
            group, cases = _pick_by_prompts(probe, cases, settings.limit, progress)
        elif group is None:
            subject, request = (subject, request) if subject else _hold_out(probe, request)
            found = rank_neurons(probe, subject, settings.limit)
            places = zip(found.layers.tolist(), found.neurons.tolist(), strict=True)
            group = group_of(places, probe.layers, probe.size)
        texts = choose_texts(probe, database, settings, request, subject, progress)
        total = len(cases) + sum(len(text.passages) for text in texts.values())
        with progress("Removing neurons", total) as advance:
            rows = _on_prompts(probe, cases, group, generator, advance)
            for name, text in texts.items():
                losses, tokens = _on_text(probe, text, group, generator, advance)
                rows += _rows(name, text.source, losses, tokens)
        warnings = probe.warnings
    verdict, notes = ablation_wording.judge(rows, cases, is_split=len(cases) < len(questions))
    names = names_of(group)
    notes = [*([subject.note] if subject else []), f"Removed: {', '.join(names)}", *notes]
    table = pa.Table.from_pylist(rows, SCHEMA)
    more = {"neurons": names, "verdict": verdict, "noun": probe.noun}
    result = with_details(table, "ablate", [*notes, verdict, *warnings], **more)
    if folder:
        save_ablated(probe.checkpoint, result, folder)
    return result


def _hold_out(probe: Probe, request: Request) -> tuple[Subject, Request]:
    """(the subject as the first examples show it, the rest of the texts to test on)."""
    if len(request.examples) == 1:
        raise _too_few("The examples make one passage")
    own, other = (min(READ_PASSAGES, len(each) // 2) for each in (request.examples, request.others))
    if not own:
        raise TopicscopeError("Give a subject, by words, --examples or --pairs, or list --neurons.")
    subject = subject_of_examples(probe, request.examples[:own], request.others[:other])
    return subject, Request([], request.examples[own:], request.others[other:])


def _pick_by_prompts(
    probe: Probe, cases: list[Case], limit: int, progress: Progress
) -> tuple[Tensor, list[Case]]:
    """(the neurons that `trace` lists for every other prompt, the rest to test on)."""
    if len(cases) == 1:
        raise _too_few("The table has one prompt")
    found = rank(probe, cases[::2], probe.neurons, probe.layers, limit, progress)
    if not found.contributions[probe.neurons].max() > 0:
        raise TopicscopeError(f"No {probe.noun} pushes toward the next word on these prompts.")
    return group_with(probe, probe.neurons, found.toward).mask, cases[1::2]


def _too_few(cause: str) -> TopicscopeError:
    return TopicscopeError(
        f"{cause}, and neurons must be tested on text that did not pick them. "
        "Give more, or list --neurons."
    )


@torch.no_grad()
def _on_prompts(
    probe: Probe, cases: list[Case], group: Tensor, generator: np.random.Generator, advance: Advance
) -> list[dict[str, Any]]:
    found: dict[str, Losses] = defaultdict(list)
    for case in cases:
        groups = torch.stack([torch.zeros_like(group), group, random_group(group, generator)])

        def remove(layer: int, values: Tensor, groups: Tensor = groups) -> Tensor:
            return removing(groups.repeat_interleave(len(values) // 3, dim=0))(layer, values)

        for name, prompt in (("pairs", case.prompt), ("twins", case.twin)):
            if prompt:
                with probe.editing(remove):
                    outcome = run_prompt(probe.decoder, prompt, case.words, copies=3)
                found[name].append(-outcome.measure.double().numpy()[:, None])
        advance(1)
    words = [probe.tokens.decode(case.words[0]) for case in cases]
    return [row for name, losses in found.items() for row in _rows(name, "pairs", losses, words)]


@torch.no_grad()
def _on_text(
    probe: Probe, text: Text, group: Tensor, generator: np.random.Generator, advance: Advance
) -> tuple[Losses, list[str]]:
    """(the losses, the tokens that they are of).

    Each passage gets a random group of its own, so that row's interval spans groups too. The blocks
    before the first layer of the group run once, and only scored tokens get logits.
    """
    decoder, first = probe.decoder, int(group.any(dim=1).int().argmax())
    others = torch.stack([random_group(group, generator) for _ in text.passages])
    # Nothing predicts a first token that has no start token before it.
    unscored = max(text.prompt_tokens, int(not probe.tokens.start))

    def compute(part: slice) -> Losses:
        token_ids, is_scored = decoder.padded(text.passages[part])
        is_scored[:, : len(probe.tokens.start) + unscored] = False
        length = token_ids.shape[1] - 1  # The last token predicts nothing.

        def losses() -> Tensor:
            outputs = decoder.outputs(token_ids[:, : max(length, 1)])[:, :length]
            logits = map(decoder.head.logits, outputs[is_scored[:, 1:]].split(LOGIT_ROWS))
            return torch.cat([*map(token_losses, logits, token_ids[is_scored].split(LOGIT_ROWS))])

        inputs: dict[int, Tensor] = {}
        with probe.editing(removing(group)), probe.stream.editing(inputs.setdefault):
            without_chosen = losses()
        with decoder.starting_at(first, inputs[first]):
            plain = losses() if text.losses is None else text.losses[part].flatten()
            with probe.editing(removing(others[part])):
                found = [plain, without_chosen, losses()]
        advance(len(token_ids))
        by_passage = torch.stack(found).double().split(is_scored.sum(dim=1).tolist(), dim=1)
        return [each.numpy() for each in by_passage]

    batches = in_batches(compute, len(text.passages), BATCH_PASSAGES)
    tokens = [probe.tokens.texts[token] for each in text.passages for token in each[unscored:]]
    return [each for batch in batches for each in batch], tokens


def _rows(name: str, source: str, losses: Losses, tokens: Sequence[str]) -> list[dict[str, Any]]:
    rows = []
    for at, removed in enumerate(("chosen", "random"), 1):
        changes = [each[at] - each[0] for each in losses]
        change, low, high = clustered_mean(changes)
        hurt = _most_hurt(tokens, np.concatenate(changes))
        rows.append(
            {
                "text": name,
                "removed": removed,
                "loss_change": change,
                "low": low,
                "high": high,
                "plain_loss": np.hstack(losses)[0].mean(),
                "passages": len(losses),
                "tokens": len(tokens),
                "source": source,
                "hurt_most": list(hurt),
                "hurt_by": list(hurt.values()),
            }
        )
    return rows


def _most_hurt(tokens: Sequence[str], changes: np.ndarray) -> dict[str, float]:
    """The tokens whose loss rose most, summed over their occurrences."""
    sums: dict[str, float] = defaultdict(float)
    for token, change in zip(tokens, changes.tolist(), strict=True):
        sums[token.strip(" ") or " "] += change
    worst = sorted(sums, key=sums.__getitem__, reverse=True)[:HURT_TOKENS]
    return {token: sums[token] for token in worst if sums[token] > 0}
