"""Recording models, and finding them again by any name that they were asked for by."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from topicscope.warehouse import identity
from topicscope.warehouse.database import fetch_rows, fetch_value, insert_row
from topicscope.warehouse.errors import unknown

log = logging.getLogger("topicscope")

# The hub still answers to the names that these models had before they got an owner.
OWNERS = {
    "openai-community": ("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl"),
    "distilbert": ("distilgpt2", "distilbert-base-uncased", "distilbert-base-cased"),
    "google-bert": (
        "bert-base-uncased",
        "bert-base-cased",
        "bert-large-uncased",
        "bert-large-cased",
        "bert-base-multilingual-cased",
    ),
    "FacebookAI": ("roberta-base", "roberta-large", "xlm-roberta-base"),
}


@dataclass(frozen=True)
class Model:
    """Weights, with their configuration and tokeniser. model_id is 0 until it is recorded."""

    name: str
    revision: str | None
    weights_hash: str
    architecture: str
    source: str
    layers: int
    residual_size: int
    mlp_size: int
    setup_hash: str | None  # Of the configuration and tokeniser. Format 5 recorded none.
    fingerprint: str  # The weights' hash, unless a model with another setup had that first.
    model_id: int = 0

    @property
    def short_name(self) -> str:
        """Without its owner."""
        return self.name.rpartition("/")[2]

    def as_variant(self) -> "Model":
        """This model, told apart from another with the same weights."""
        return replace(self, fingerprint=identity.fingerprint(self.weights_hash, self.setup_hash))


def canonical(asked: str) -> str:
    """A folder's absolute path, or a hub name with its owner."""
    folder = Path(asked).expanduser()
    if asked and folder.is_dir():
        return str(folder.resolve())
    name = re.split("[@+]", asked)[0]
    return next((f"{owner}/{asked}" for owner in OWNERS if name in OWNERS[owner]), asked)


def list_models(connection: DuckDBPyConnection) -> list[Model]:
    rows = fetch_rows(
        connection,
        "select * rename (model as name) from stored.models order by model_id",
    )
    return [Model(**row) for row in rows]


def find_model(connection: DuckDBPyConnection, asked: str) -> Model:
    """The recorded model with this name, or the one last loaded from this hub name or folder."""
    models = list_models(connection)
    aliased = fetch_value(
        connection,
        "select model_id from stored.model_aliases where alias = ?",
        [canonical(asked)],
    )
    matches = [model for model in models if model.name == asked]
    matches += [model for model in models if model.model_id == aliased]
    matches = matches or [model for model in models if model.name == canonical(asked)]
    if not matches:
        names = [model.name for model in models]
        remedy = "`topicscope explain MODEL` or `topicscope mine MODEL` adds one."
        raise unknown("model", asked, names, remedy)
    if matches[0] != matches[-1]:
        log.warning("%s means the older model. The newer is %s.", asked, matches[-1].name)
    return matches[0]


def same_model(models: list[Model], model: Model) -> Model | None:
    """The one with these weights and this setup. One without a setup goes by its fingerprint."""
    alike = [known for known in models if known.weights_hash == model.weights_hash]
    same = [known for known in alike if known.setup_hash == model.setup_hash]
    same += [k for k in alike if k.setup_hash is None and k.fingerprint == model.fingerprint]
    return next(iter(same), None)


def record_model(connection: DuckDBPyConnection, model: Model) -> Model:
    """Store a model unless it is there already. Another model under a used name gets a suffix."""
    models = list_models(connection)
    stored = same_model(models, model)
    if stored is None:
        if any(known.fingerprint == model.fingerprint for known in models):
            model = model.as_variant()
        is_taken = any(known.name == model.name for known in models)
        stored = replace(
            model,
            name=f"{model.name}@{model.fingerprint[:8]}" if is_taken else model.name,
            model_id=identity.next_id(connection, "models", "model_id"),
        )
        columns = vars(stored).copy()
        insert_row(connection, "models", model=columns.pop("name"), **columns)
    connection.execute(
        "update stored.models set source = ?, setup_hash = ? where model_id = ?",
        [model.source, model.setup_hash, stored.model_id],
    )
    connection.execute("delete from stored.model_aliases where alias = ?", [model.source])
    insert_row(connection, "model_aliases", alias=model.source, model_id=stored.model_id)
    return replace(stored, source=model.source)


def split_source(source: str) -> tuple[str, str] | None:
    """(the model, the autoencoder's folder) that a source of features names. Otherwise None."""
    base, _, folder = source.partition("+")
    return (base, folder) if Path(folder).is_absolute() and not Path(source).exists() else None
