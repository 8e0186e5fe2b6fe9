"""Having the model write the text that its neurons are explained on."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Job, Shard, Stage
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain import prompts
from topicscope.ingest.explain.settings import ExplainSettings
from topicscope.ingest.explain.text import LONG_SHARE, LONG_TOKENS, PASSAGE_TOKENS, hold_out
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, in_batches, release_memory, use_one_thread
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.prompts import conversation_frame
from topicscope.ingest.models.tokens import Tokens
from topicscope.ingest.models.writing import rounded_layers, write_passages
from topicscope.ingest.pools.plan import MiningPlan

SHARD_TOKENS = 8_000  # With fewer at a time, writing waits on reading the weights from memory.
# The keys and values of all workers' batches. A deeper model writes fewer passages at a time.
CACHE_BYTES = 950_000_000
# At 1, a small model's rare tokens derail a passage, and common phrases are too rare to learn.
TEMPERATURE = 0.9
CONVERSATION_SHARE = 0.2
CONVERSATION_TOKENS = 96
LONGEST_PROMPT = 32


class Order(NamedTuple):
    """Passages of one length to write."""

    opening: list[int]
    beginnings: list[list[int]]
    is_conversation: bool  # A conversation keeps its beginning, and other passages do not.
    uniforms: np.ndarray  # [passages, tokens], the beginnings included.
    length: int


def write_text(job: Job, plan: MiningPlan, settings: ExplainSettings) -> pa.Table:
    """Rows of stored passages."""
    generator = np.random.default_rng([settings.seed, 3])
    orders = list(_orders(plan, settings.token_budget, generator))
    shards = [
        Shard(str(index), partial(Order._make, order), order.uniforms.size)
        for index, order in enumerate(orders)
    ]
    stage = Stage(
        "Writing text", shards, partial(_write, plan.decoder, CACHE_BYTES // job.executor.workers)
    )
    job.run(stage)
    if job.executor.is_local:
        plan.decoder.get().free_rounded()
    passages = pa.concat_tables(tables["passages"] for tables in job.partials(stage))
    pieces = list(map(plan.tokens.pieces, passages["token_ids"].to_pylist()))
    passages = passages.append_column("tokens", pa.array(pieces))
    passages = passages.append_column("document_id", pa.nulls(len(passages), pa.string()))
    return hold_out(passages, generator.permutation(len(passages)))


def _orders(plan: MiningPlan, budget: int, generator: np.random.Generator) -> Iterator[Order]:
    tokens, context = plan.tokens, plan.checkpoint.anatomy.context_length
    fill = _filler(tokens, generator)
    head, middle = conversation_frame(tokens) if tokens.has_chat else ([], [])
    can_chat = tokens.has_chat and len(head) + CONVERSATION_TOKENS <= context
    chat_share = CONVERSATION_SHARE * can_chat
    kinds = [
        (LONG_TOKENS, LONG_SHARE, False),
        (CONVERSATION_TOKENS, chat_share, True),
        (PASSAGE_TOKENS, 1 - LONG_SHARE - chat_share, False),
    ]
    for wanted, share, is_conversation in kinds:
        opening = head if is_conversation else tokens.start
        length = min(wanted, (context - len(opening)) * (4 if is_conversation else 3) // 4)
        count = round(budget * share / length)
        if is_conversation:
            requests = generator.choice(prompts.REQUESTS, count)
            beginnings = [tokens.ids(fill(each))[: length // 2] + middle for each in requests]
        else:
            longest = min(LONGEST_PROMPT, context - len(opening) - length)
            beginnings = [_prompt(tokens, fill, generator)[-longest:] for _ in range(count)]
        # Prompts of like length are read at once, which is quicker than token by token.
        beginnings.sort(key=len)
        cuts = np.linspace(0, count, -(-count * length // SHARD_TOKENS) + 1).astype(int)
        for first, stop in itertools.pairwise(cuts):
            own = beginnings[first:stop]
            total = length + (0 if is_conversation else len(own[-1]))
            uniforms = generator.random((len(own), total), np.float32)
            yield Order(opening, own, is_conversation, uniforms, length)


def _filler(tokens: Tokens, generator: np.random.Generator) -> Callable[[str], str]:
    """Puts a random word of the model's vocabulary in place of each {}."""
    words = [text[1:] for text in tokens.texts if text[:1] == " " and text[1:].isalpha()] or ["a"]

    def fill(template: str) -> str:
        first, *rest = template.split("{}")
        text = first + "".join(words[generator.integers(len(words))] + part for part in rest)
        return text if first else text[:1].upper() + text[1:]

    return fill


def _prompt(
    tokens: Tokens, fill: Callable[[str], str], generator: np.random.Generator
) -> list[int]:
    index = generator.integers(len(prompts.PROMPTS) + prompts.FOREIGN_WEIGHT)
    is_foreign = index >= len(prompts.PROMPTS)
    template = generator.choice(prompts.FOREIGN_PROMPTS) if is_foreign else prompts.PROMPTS[index]
    text = fill(template or ("" if tokens.start else "{}"))
    # Line breaks are cut into other tokens at the end of a text than before a word.
    return tokens.ids(f"{text}A")[:-1] if text.endswith("\n") else tokens.ids(text)


def _write(model: LocalCopy[Decoder], cache_bytes: int, order: Order) -> Tables:
    use_one_thread()
    decoder, (count, total) = model.get(), order.uniforms.shape

    def write(rows: slice) -> np.ndarray:
        given = order.beginnings[rows], order.uniforms[rows]
        release_memory()  # The last batch's keys and values were of another size.
        return write_passages(decoder, order.opening, *given, TEMPERATURE)

    room = cache_bytes // decoder.anatomy.cached_per_token // (2 if rounded_layers(decoder) else 4)
    batches = -(-count // max(room // (len(order.opening) + total), 8))
    with device_lock(decoder.device), timed("writing text"):
        written = np.concatenate(list(in_batches(write, count, -(-count // batches))))
    firsts = [0 if order.is_conversation else len(each) for each in order.beginnings]
    passages = [row[first:][: order.length] for row, first in zip(written, firsts, strict=True)]
    columns = {"token_ids": passages, "is_conversation": [order.is_conversation] * count}
    return {"passages": pa.table(columns)}
