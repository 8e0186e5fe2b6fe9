"""Which model embeds a corpus, and what makes two embedding models the same."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

from topicscope.ingest.corpora.starter import starter_vocabulary
from topicscope.ingest.models.checkpoints import Checkpoint, open_checkpoint
from topicscope.ingest.models.stored_models import identify, pinned_source
from topicscope.ingest.readers.words import load_stopwords
from topicscope.ingest.topic_sets.settings import MULTILINGUAL_EMBEDDING_MODEL
from topicscope.warehouse import identity
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.tables.corpora import Corpus
from topicscope.warehouse.tables.models import Model, find_model, same_model

log = logging.getLogger("topicscope")

# The codes of `corpus add --language` that the multilingual model was not trained on.
UNREAD_LANGUAGES = {
    "af",
    "bn",
    "br",
    "eo",
    "eu",
    "ga",
    "ha",
    "la",
    "so",
    "st",
    "sw",
    "tl",
    "yo",
    "zu",
}
# Most English documents have over 80% of their words in English Wikipedia, and others under 50%.
ENGLISH_WORDS = 0.6
FOREIGN_DOCUMENTS = 0.1


def model_for_language(english: str, corpus: Corpus, words: np.ndarray, counts: csr_matrix) -> str:
    """The English model, or the multilingual one if the corpus's language or words call for it."""
    if corpus.language in UNREAD_LANGUAGES:
        raise TopicscopeError(
            f"No default embedding model reads the language {corpus.language!r}. Name one that "
            "does with --embedding-model, such as sentence-transformers/LaBSE."
        )
    if corpus.language == "en" or (not corpus.language and _is_english(words, counts)):
        return english
    log.info("%s is not all English, so %s embeds it.", corpus.name, MULTILINGUAL_EMBEDDING_MODEL)
    return MULTILINGUAL_EMBEDDING_MODEL


def _is_english(words: np.ndarray, counts: csr_matrix) -> bool:
    """Whether few documents have many words that English lacks. A long one has the most say."""
    english = {*starter_vocabulary(), *load_stopwords("english")}
    parts = [[part for part in word.split("_") if part.isalpha()] for word in words]
    is_word = np.array([bool(each) for each in parts])
    is_foreign = np.array([not english.issuperset(each) for each in parts])
    lengths, foreign = counts @ is_word, counts @ is_foreign
    votes = np.minimum(lengths, 10)
    return votes[foreign > (1 - ENGLISH_WORDS) * lengths].sum() <= FOREIGN_DOCUMENTS * votes.sum()


def identify_embedder(database: Database, checkpoint: Checkpoint) -> Model:
    """The checkpoint's model. A default prompt or a `truncate_dim` makes it another."""
    model = identify(database, checkpoint)
    path = checkpoint.folder / "config_sentence_transformers.json"
    try:
        saved = json.loads(path.read_bytes()) if path.is_file() else {}
        prompt = (saved.get("prompts") or {}).get(saved.get("default_prompt_name"))
    except (ValueError, AttributeError) as error:
        raise TopicscopeError(f"Cannot read {path}: {first_line(error)}") from error
    if not (prompt or saved.get("truncate_dim")):
        return model
    setup = identity.fingerprint(model.setup_hash, prompt or None, saved.get("truncate_dim"))
    return replace(model, setup_hash=setup).as_variant()


def open_embedding_model(database: Database, name: str, source: str | None) -> Checkpoint:
    """Open the weights that embedded a corpus, from `source` or from where they last were."""
    with database.read() as connection:
        model = find_model(connection, name)
    if source is None and Path(model.source).is_absolute() and not Path(model.source).is_dir():
        raise wrong_model(f"There is no longer a folder {model.source}.", name)
    checkpoint = open_checkpoint(source or pinned_source(model))
    found = (checkpoint.model, identify_embedder(database, checkpoint))
    if not any(same_model([model], each) for each in found):
        raise wrong_model(f"{checkpoint.source} has other weights or settings.", name)
    return checkpoint


def wrong_model(cause: str, name: str) -> TopicscopeError:
    return TopicscopeError(
        f"{cause} Give --embedding-model the folder or hub name of {name}, which made this set."
    )
