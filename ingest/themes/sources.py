"""Choosing the runs of `explain` that themes are made from, and saying what they lack."""

import itertools
import shlex
from collections.abc import Iterator, Sequence

from duckdb import DuckDBPyConnection

from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables.models import find_model
from topicscope.warehouse.tables.runs import find_run
from topicscope.warehouse.tables.themes import Source, list_sources, text_hash

# These change how many topics are supported, whatever the model.
POWER = {
    "token_budget": "their amount of text",
    "word_contexts": "the contexts that test each word",
    "pool_size": "the size of their pools",
    "topic_size": "the size of their topics",
}


def choose_sources(
    connection: DuckDBPyConnection, asked: Sequence[tuple[str, str | None]]
) -> list[Source]:
    """A different run for each (model, name of a run or None)."""
    chosen: list[Source] = []
    named = {run for _, run in asked}
    for model, run in asked:
        own = _sources_of(connection, model, run)
        free = [each for each in own if each not in chosen and (run or each.run.name not in named)]
        if not free:
            raise TopicscopeError(
                f"Run {own[0].run.name!r} cannot be compared with itself. "
                f"`topicscope explain {shlex.quote(model)} --seed 1` makes another."
            )
        chosen.append(_finished((_read_rightly(free) if len(asked) > 1 else free)[0]))
    a, b = chosen[0].run, chosen[-1].run
    if a.corpus_id != b.corpus_id:
        raise TopicscopeError(
            f"Runs {a.name!r} and {b.name!r} took their topics from different corpora. "
            "Explain both models with the same --reference."
        )
    return chosen


def _sources_of(connection: DuckDBPyConnection, model: str, run: str | None) -> list[Source]:
    found, hint = [], ""
    try:
        model_id = find_model(connection, model).model_id
        found = [each for each in list_sources(connection) if each.model.model_id == model_id]
    except TopicscopeError:
        hint = ", ".join(sorted({each.model.name for each in list_sources(connection)}))
    if not found:
        raise not_explained(model, f" These are: {hint}." if hint else "")
    if run and find_run(connection, run) not in [each.run for each in found]:
        raise TopicscopeError(f"Run {run!r} is no run of `explain` on {found[0].model.name}.")
    return [each for each in found if run in (None, each.run.name)]


def not_explained(model: str, hint: str = "") -> TopicscopeError:
    command = f"topicscope explain {shlex.quote(model)}"
    return TopicscopeError(f"{model} is not explained. `{command}` does that.{hint}")


def _finished(source: Source) -> Source:
    if not source.coverage:
        run = source.run.name
        raise TopicscopeError(f"Run {run!r} is unfinished. Repeat its `explain` command first.")
    return source


def _read_rightly(sources: list[Source]) -> list[Source]:
    """Those that read their text after the model's own start token. There must be one.

    A run that does not record its start token took the one that config.json names.
    """
    if all("start_tokens" in each.run.parameters for each in sources):
        return sources
    from topicscope.ingest.models.stored_models import has_implied_start

    model = sources[0].model
    is_right = has_implied_start(model)
    right = [each for each in sources if is_right or "start_tokens" in each.run.parameters]
    if not right:
        cause = "may have" if is_right is None else "has"
        raise TopicscopeError(
            f"Run {sources[0].run.name!r} {cause} read its text after the wrong start token, so it "
            f"cannot be compared. `topicscope explain {shlex.quote(model.source)}` makes a new one."
        )
    return right


def shared_layers(source: Source, other: Source) -> list[int]:
    """The explained layers that overlap an explained layer of the other, as shares of the depth."""
    own, theirs = source.model.layers, other.model.layers
    return [
        layer
        for layer in source.coverage
        if any(
            layer * theirs < (each + 1) * own and each * own < (layer + 1) * theirs
            for each in other.coverage
        )
    ]


def caveats_of(connection: DuckDBPyConnection, sources: Sequence[Source]) -> Iterator[str]:
    """What a reader of these runs' themes must know. The run stores them, for the dashboard."""
    for source in sources:
        model, layers = source.model, ", ".join(map(str, source.coverage))
        if source.neuron_count < (whole := model.layers * model.mlp_size):
            yield (
                f"Run {source.run.name} covers {source.neuron_count:,} of the {whole:,} neurons of "
                f"{model.name}, in layers {layers}. Nothing is said of the rest."
            )
    if not shared_layers(sources[0], sources[-1]):
        yield "No depth is explained in both models, so only counterparts are given."
    for source, other in itertools.permutations(sources, 2):
        if 0 < len(shared := shared_layers(source, other)) < len(source.coverage):
            yield (
                f"Shares of {source.run.name} are over layers {', '.join(map(str, shared))}, since "
                f"{other.run.name} is explained only at those depths."
            )
    a, b = sources[0].run, sources[-1].run
    if unlike := [said for name, said in POWER.items() if a.parameters[name] != b.parameters[name]]:
        yield (
            f"Runs {a.name} and {b.name} differ in {' and '.join(unlike)}, which alone can make a "
            "theme look commoner in one."
        )
    if a is not b and text_hash(connection, a) != text_hash(connection, b):
        yield (
            f"Runs {a.name} and {b.name} did not read the same text, which alone can make themes "
            "differ in what fires. Explain both models on one corpus to rule that out."
        )
