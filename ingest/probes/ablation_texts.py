"""The text that `ablate` tests on: the user's examples, a corpus, or else the model's own."""

import random
from dataclasses import dataclass

import numpy as np
import regex
import torch
from torch import Tensor

from topicscope.ingest.models.devices import in_batches
from topicscope.ingest.models.stored_models import stored_model
from topicscope.ingest.models.tokens import Passages
from topicscope.ingest.models.writing import write_passages
from topicscope.ingest.probes.probe import Probe, Progress
from topicscope.ingest.probes.requests import Request
from topicscope.ingest.probes.sampling import BATCH_PROMPTS
from topicscope.ingest.probes.settings import AblateSettings
from topicscope.ingest.probes.subjects import Subject, count_words, word_pattern
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.query.subjects import Documents, written_passages

MODEL_WRITTEN = "model-written"
PROMPT_TOKENS = 12
PROMPT_WORDS = 10
WRITTEN_TOKENS = 40
# A corpus's passages are the best of this many times as many documents.
DOCUMENTS_PER_PASSAGE = 4
# A passage starts at most this many characters before a word of the subject.
LEAD_IN = 120
CHARACTERS_PER_TOKEN = 4
MAX_MENTIONS = 20


@dataclass(frozen=True)
class Text:
    source: str
    passages: Passages
    prompt_tokens: int = 0  # The first tokens of each passage, which are not scored.
    losses: Tensor | None = None  # [passages, scored tokens], if they are known from writing it.


def choose_texts(
    probe: Probe,
    database: Database,
    settings: AblateSettings,
    request: Request,
    subject: Subject | None,
    progress: Progress,
) -> dict[str, Text]:
    """By name: the text on the `subject`, if there is one, and `other` text."""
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
        texts["other"] = Text(corpus, request.others[:count])
    else:
        kept = already_written(probe, database, count, seed)
        texts["other"] = kept or model_written(probe, None, count, seed, progress)
    return texts


def corpus_passages(probe: Probe, documents: Documents, subject: Subject, count: int) -> Passages:
    """Passages with a word that was asked for, one a document: the richest in subject words."""
    pattern, length = word_pattern(subject.asked), probe.passage_tokens * CHARACTERS_PER_TOKEN

    def richness(text: str) -> int:
        return count_words(subject.words, text[:length])

    found = []
    for text in documents.matching(pattern, DOCUMENTS_PER_PASSAGE * count):
        mentions = [match.start(1) for match in regex.finditer(pattern, text)][:MAX_MENTIONS]
        starts = [_word_start(text, at - min(LEAD_IN, length // 3), at) for at in mentions]
        found.append(max((text[at : at + 4 * length] for at in starts), key=richness, default=""))
    found.sort(key=richness, reverse=True)
    passages = [ids[: probe.passage_tokens] for ids in map(probe.tokens.ids, found) if ids]
    if not passages:
        raise TopicscopeError(
            f"No document of the corpus holds {' or '.join(subject.asked)}. "
            "Without a corpus, the model writes its own text."
        )
    return passages[:count]


def model_written(
    probe: Probe, subject: Subject | None, count: int, seed: int, progress: Progress
) -> Text:
    """Plain samples: after a list of the subject's words, or after the start token alone."""
    length = min(PROMPT_TOKENS, probe.longest // 2) if subject else int(not probe.tokens.start)
    generator, prompts = random.Random(seed), []
    words, end = subject.words[:PROMPT_WORDS] if subject else [], probe.tokens.running([".\n"])[0]
    for _ in range(count):
        listed = probe.tokens.ids(" ".join(generator.sample(words, len(words)) * length))
        prompts.append((listed[: max(length - len(end), 0)] + end)[:length])
    shape = count, min(length + WRITTEN_TOKENS, probe.longest)
    uniforms = np.random.default_rng([seed, length]).random(shape, np.float32)
    with progress("Writing text", count) as advance:

        def write(part: slice) -> tuple[np.ndarray, Tensor]:
            losses: list[Tensor] = []
            given = probe.tokens.start, prompts[part], uniforms[part]
            written = write_passages(probe.decoder, *given, temperature=1, losses=losses)
            advance(len(written))
            return written, torch.stack(losses, dim=1)[:, len(losses) - (shape[1] - length) :]

        passages, losses = zip(*in_batches(write, count, BATCH_PROMPTS), strict=True)
    return Text(MODEL_WRITTEN, np.concatenate(passages).tolist(), length, torch.cat(losses))


def already_written(probe: Probe, database: Database, count: int, seed: int) -> Text | None:
    """Plain text that the model wrote for a run of `explain`, if there is enough."""
    stored = stored_model(database, probe.checkpoint)
    found = written_passages(database, stored.name, 4 * count, seed) if stored else []
    plain = [each for each in found if probe.tokens.special.isdisjoint(each)]  # No conversations.
    passages = [each[: 1 + WRITTEN_TOKENS] for each in plain[:count]]
    # Each opens with a word that was drawn at random.
    return Text(MODEL_WRITTEN, passages, prompt_tokens=1) if len(passages) == count else None


def _word_start(text: str, earliest: int, latest: int) -> int:
    return 0 if earliest <= 0 else text.find(" ", earliest, latest) + 1 or latest
