"""`ablate`: what removing a group of neurons does to the loss, on a subject and elsewhere."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.engine.progress import Advance
from topicscope.ingest.engine.progress import progress as terminal_progress
from topicscope.ingest.models.devices import in_batches
from topicscope.ingest.models.edits import removing
from topicscope.ingest.probes.ablation_texts import (
    MODEL_WRITTEN,
    Text,
    corpus_passages,
    model_written,
)
from topicscope.ingest.probes.find import rank_neurons
from topicscope.ingest.probes.neuron_groups import group_of, random_group, read_neurons
from topicscope.ingest.probes.probe import Probe, Progress
from topicscope.ingest.probes.requests import Request, read_request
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
from topicscope.warehouse.query.subjects import Documents
from topicscope.warehouse.results import with_details

BATCH_PASSAGES = 8
HURT_TOKENS = 8
SCHEMA = pa.schema(
    dict.fromkeys(("text", "removed"), pa.string())
    | dict.fromkeys(("loss_change", "low", "high", "plain_loss"), pa.float64())
    | dict.fromkeys(("passages", "tokens"), pa.int64())
    | {"source": pa.string(), "hurt_most": pa.list_(pa.string()), "hurt_by": pa.list_(pa.float64())}
)


def ablate(
    probe: Probe,
    database: Database,
    settings: AblateSettings,
    progress: Progress = terminal_progress,
) -> pa.Table:
    """A row for each `text` (subject, other) and group `removed` (chosen, random).

    The details hold the chosen `neurons`, by name.
    """
    group = None
    if settings.neurons is not None:
        group = group_of(read_neurons(settings.neurons), probe.checkpoint)
    request = read_request(probe, database, settings, settings.words, settings.passages)
    with probe.in_use():
        subject = subject_of_words(probe, request.words) if request.words else None
        if group is None:
            subject, request = (subject, request) if subject else _hold_out(probe, request)
            found = rank_neurons(probe, subject, settings.limit)
            group = group_of(zip(found.layers, found.neurons, strict=True), probe.checkpoint)
        texts = _choose_texts(probe, database, settings, request, subject, progress)
        generator = np.random.default_rng(settings.seed)
        passages = sum(len(text.passages) for text in texts.values())
        with progress("Removing neurons", 3 * passages) as advance:
            rows = [
                {"text": name, **row}
                for name, text in texts.items()
                for row in _compare(probe, text, group, generator, advance)
            ]
        warnings = probe.warnings
    names = [f"{layer}.{neuron}" for layer, neuron in group.nonzero().tolist()]
    verdict = _verdict(rows)
    notes = [*([subject.note] if subject else []), f"Removed: {', '.join(names)}", *verdict]
    table = pa.Table.from_pylist(rows, SCHEMA)
    return with_details(table, "ablate", notes + warnings, neurons=names, verdict=verdict[0])


def losses_without(
    probe: Probe, text: Text, groups: list[Tensor] | None, advance: Advance
) -> list[np.ndarray]:
    """Each passage's loss on each scored token, with that passage's group of neurons set to 0."""

    def compute(part: slice) -> list[Tensor]:
        edit = removing(torch.stack(groups[part])) if groups else None
        losses = probe.decoder.losses(text.passages[part], edit)
        advance(len(losses))
        return losses

    batches = in_batches(compute, len(text.passages), BATCH_PASSAGES)
    return [each[text.prompt_tokens :].double().numpy() for batch in batches for each in batch]


def _hold_out(probe: Probe, request: Request) -> tuple[Subject, Request]:
    """(the subject as the first examples show it, the rest of the texts to test on)."""
    if len(request.examples) == 1:
        raise TopicscopeError(
            "The examples make one passage, and neurons must be tested on text that did not pick "
            "them. Give more, or list --neurons."
        )
    own, other = (min(READ_PASSAGES, len(each) // 2) for each in (request.examples, request.others))
    if not own:
        raise TopicscopeError("Give a subject, by words or --examples, or list --neurons.")
    subject = subject_of_examples(probe, request.examples[:own], request.others[:other])
    return subject, Request([], request.examples[own:], request.others[other:])


def _choose_texts(
    probe: Probe,
    database: Database,
    settings: AblateSettings,
    request: Request,
    subject: Subject | None,
    progress: Progress,
) -> dict[str, Text]:
    count, seed, corpus = settings.passages, settings.seed, f"corpus {settings.corpus}"
    texts = {}
    if request.examples:
        source = "examples" if settings.label is None else corpus
        texts["subject"] = Text(source, request.examples[:count])
    elif subject and settings.corpus is not None:
        documents = Documents(database, settings.corpus, seed)
        texts["subject"] = Text(corpus, corpus_passages(probe, documents, subject, count))
    elif subject:
        texts["subject"] = model_written(probe, subject, count, seed, progress)
    if request.others:
        return texts | {"other": Text(corpus, request.others[:count])}
    return texts | {"other": model_written(probe, None, count, seed, progress)}


def _compare(
    probe: Probe, text: Text, group: Tensor, generator: np.random.Generator, advance: Advance
) -> list[dict[str, Any]]:
    """Each passage gets a random group of its own, so that row's interval spans groups too."""
    plain = losses_without(probe, text, None, advance)
    tokens = np.concatenate([passage[text.prompt_tokens :] for passage in text.passages])
    groups = {
        "chosen": [group] * len(plain),
        "random": [random_group(group, generator) for _ in plain],
    }
    rows = []
    for name, removed in groups.items():
        changes = list(map(np.subtract, losses_without(probe, text, removed, advance), plain))
        change, low, high = clustered_mean(changes)
        hurt = _most_hurt(probe, tokens, np.concatenate(changes))
        rows.append(
            {
                "removed": name,
                "loss_change": change,
                "low": low,
                "high": high,
                "plain_loss": np.concatenate(plain).mean(),
                "passages": len(plain),
                "tokens": len(tokens),
                "source": text.source,
                "hurt_most": list(hurt),
                "hurt_by": list(hurt.values()),
            }
        )
    return rows


def _most_hurt(probe: Probe, tokens: np.ndarray, changes: np.ndarray) -> dict[str, float]:
    """The tokens whose loss rose most, summed over their occurrences."""
    sums: dict[str, float] = defaultdict(float)
    for token, change in zip(tokens, changes.tolist(), strict=True):
        sums[probe.tokens.texts[token].strip(" ") or " "] += change
    worst = sorted(sums, key=sums.__getitem__, reverse=True)[:HURT_TOKENS]
    return {token: sums[token] for token in worst if sums[token] > 0}


def _verdict(rows: list[dict[str, Any]]) -> list[str]:
    if rows[0]["text"] != "subject":
        notes = ["No subject was given, so only other text was tested."]
    else:
        chosen, random, elsewhere, _ = rows
        if chosen["low"] is None or elsewhere["high"] is None:
            notes = ["One passage gives no interval, so this proves nothing. Give more text."]
        elif chosen["low"] <= max(random["high"], 0):
            notes = ["No clear effect: the change is within chance."]
        elif chosen["low"] <= elsewhere["high"]:
            notes = ["They matter, but not clearly more on the subject than elsewhere."]
        else:
            notes = ["They matter to the subject: more than random neurons, and than elsewhere."]
    written = [row["text"] for row in rows[::2] if row["source"] == MODEL_WRITTEN]
    if written:
        notes.append(
            f"The model wrote the {' and the '.join(written)} text itself, so there the loss shows "
            "what it would write, not what people do. --corpus or --examples gives real text."
        )
    return notes
