"""The text that `ablate` tests on: the user's examples, a corpus, or else the model's own."""

import random
from dataclasses import dataclass

import regex

from topicscope.ingest.models.tokens import Passages
from topicscope.ingest.probes.probe import Probe, Progress
from topicscope.ingest.probes.sampling import continue_prompts
from topicscope.ingest.probes.subjects import Subject, count_words, word_pattern
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.query.subjects import Documents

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
            "Without --corpus, the model writes its own text."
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
    tokens = min(WRITTEN_TOKENS, probe.longest - length)
    with progress("Writing text", count * tokens) as advance:
        texts = continue_prompts(
            probe,
            [probe.tokens.start + each for each in prompts],
            tokens,
            seed,
            advance,
            is_readable=False,
        )
    return Text(MODEL_WRITTEN, [a + b for a, b in zip(prompts, texts, strict=True)], length)


def _word_start(text: str, earliest: int, latest: int) -> int:
    return 0 if earliest <= 0 else text.find(" ", earliest, latest) + 1 or latest
