"""Matching a checkpoint on this machine with a model in the warehouse."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from topicscope.ingest.models.checkpoints import (
    Checkpoint,
    cached_folder,
    setup_hash,
)
from topicscope.ingest.models.decoder import open_decoder
from topicscope.ingest.models.tokens import tokens_of
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables.models import Model, find_model, list_models, same_model


def identify(database: Database, checkpoint: Checkpoint) -> Model:
    """The checkpoint's model, ready to be recorded.

    Format 5 knew a model by its weights alone. Such a record is taken for this model, unless the
    files that it was loaded from are still there and have another configuration or tokeniser.
    """
    model = checkpoint.model
    with database.read() as connection:
        stored = same_model(list_models(connection), model)
    folder = _folder_of(stored) if stored and stored.setup_hash is None else None
    return model.as_variant() if folder and setup_hash(folder) != model.setup_hash else model


def open_mined_model(database: Database, name: str | os.PathLike[str]) -> tuple[Checkpoint, Model]:
    """Open the very model that a run read, by its name in the warehouse, hub name or folder."""
    source = name = os.fspath(name)
    named = None
    with database.read() as connection:
        models = list_models(connection)
        with suppress(TopicscopeError):
            named = find_model(connection, name)
    if named and named.name == name:
        models = [named]
        source = pinned_source(named)
    checkpoint = open_decoder(source)
    if stored := same_model(models, identify(database, checkpoint)):
        return checkpoint, replace(stored, setup_hash=checkpoint.model.setup_hash)
    if named:
        raise TopicscopeError(
            f"The weights or settings at {checkpoint.source} differ from those mined as "
            f"{named.name}. Put those back, or mine these: `topicscope mine {checkpoint.source}`."
        )
    raise TopicscopeError(
        f"No run has mined {checkpoint.source}. `topicscope mine {name}` does that."
    )


def pinned_source(model: Model) -> str:
    # It may be a copy in a folder, or an autoencoder's features.
    if model.revision and not Path(model.source).is_absolute() and "+" not in model.source:
        return f"{model.source.partition('@')[0]}@{model.revision}"
    return model.source


def open_any_decoder(database: Database, name: str | os.PathLike[str]) -> Checkpoint:
    """Open a decoder by its name in the warehouse, if there is one, or by hub name or folder."""
    if os.fspath(name) in (model.name for model in stored_models(database)):
        return open_mined_model(database, name)[0]
    return open_decoder(name)


def stored_model(database: Database, checkpoint: Checkpoint) -> Model | None:
    """The warehouse's record of this model, if there is a warehouse and it has one."""
    models = stored_models(database)
    return same_model(models, identify(database, checkpoint)) if models else None


def stored_models(database: Database) -> list[Model]:
    if not database.exists():
        return []
    with database.read() as connection:
        return list_models(connection)


def has_implied_start(model: Model) -> bool | None:
    """Whether its config.json names the right start token. None if its files cannot be had."""
    source = pinned_source(model) if "+" not in model.source else model.source.partition("+")[0]
    try:
        return not tokens_of(open_decoder(source)).start_parameter
    except TopicscopeError:
        return None


def _folder_of(model: Model) -> Path | None:
    """Where a stored model's files are on this machine, if anywhere."""
    if model.revision and not Path(model.source).is_absolute():
        return cached_folder(f"{model.source.partition('@')[0]}@{model.revision}")
    return Path(model.source) if Path(model.source, "config.json").is_file() else None
