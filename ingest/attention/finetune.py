"""`finetune`: teach an encoder a corpus's labels, and write it out as a transformers folder."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from topicscope.ingest.attention.classifier import Classifier, Examples, load_with_head
from topicscope.ingest.attention.settings import FinetuneSettings
from topicscope.ingest.corpora.sampling import sample_documents
from topicscope.ingest.corpora.starter import require_corpus
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.lifecycle import open_run
from topicscope.ingest.engine.progress import progress
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.devices import pick_device, restoring_threads
from topicscope.ingest.models.encoders import (
    PRECISIONS,
    EncoderTokenizer,
    load_encoder_tokenizer,
    open_encoder,
)
from topicscope.ingest.models.loading import load_pretrained
from topicscope.ingest.models.stored_models import identify
from topicscope.ingest.readers.sentences import plain_text
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables.corpora import Corpus, read_documents
from topicscope.warehouse.tables.runs import RunIdentity

log = logging.getLogger("topicscope")

HELD_OUT_SHARE = 0.3
RECORD_FILE = "finetune.json"
DRAFT_PREFIX = ".draft-"

Report = dict[str, Any]


def finetune(database: Database, settings: FinetuneSettings, executor: Executor) -> pa.Table:
    """Train, unless `out` holds the result already, and record the run with its report."""
    out, device = Path(settings.out).expanduser().resolve(), pick_device(settings.device)
    corpus = require_corpus(database, settings.corpus)
    labelled = _labelled_positions(database, corpus)
    checkpoint = open_encoder(settings.model)
    model, parameters = identify(database, checkpoint), settings.parameters()
    key = fingerprint(model.weights_hash, corpus.fingerprint, parameters)
    origin = {"fingerprint": key, "setup_hash": model.setup_hash}
    report = _earlier_report(out, origin)
    tokenizer = load_encoder_tokenizer(checkpoint)
    labels, examples = _read_examples(database, corpus, labelled, tokenizer, settings)
    identity = RunIdentity("finetune", model, corpus, parameters)
    with open_run(database, identity, settings.name, executor) as job:
        report = report or _earlier_report(out, origin)  # Another process may have trained since.
        if report is None:
            with _draft_folder(out, key) as draft, _seeded_torch(settings.workers, settings.seed):
                network = load_with_head(checkpoint, labels).to(device)
                classifier = Classifier(network, tokenizer, PRECISIONS[settings.precision])
                report = _train(classifier, examples, settings, draft)
                record = origin | {"settings": parameters, "report": report}
                _complete_folder(draft, checkpoint, record)
        report = {**report, "out": str(out)}
        # The first folder's figures stay on top, and `folders` has those of every one.
        first = job.record.report or report
        folders = first.get("folders", {first["out"]: first}) | {report["out"]: report}
        job.report = folders[first["out"]] | {"folders": folders}
    return pa.Table.from_pylist([{"run": job.record.name, **report}])


def _labelled_positions(database: Database, corpus: Corpus) -> list[int]:
    corpus.require_documents("finetune")
    documents = read_documents(database, corpus, ["position", "label"], range(corpus.documents))
    labelled = documents.filter(pc.field("label") != "")
    labels = labelled["label"].unique().to_pylist()
    if len(labels) < 2:
        found = f"only the label {labels[0]!r}" if labels else "no labels"
        raise TopicscopeError(
            f"Corpus {corpus.name!r} has {found}, and finetune needs two classes or more. "
            "Add it with a --label-column that has them."
        )
    return labelled["position"].to_pylist()


def _earlier_report(out: Path, origin: Report) -> Report | None:
    """What this very command left in `out`. Anything else there is the user's, and stays."""
    if not out.exists() or (out.is_dir() and not _has_content(out)):
        return None
    try:
        record = json.loads((out / RECORD_FILE).read_text(encoding="utf-8"))
        if {"setup_hash": origin["setup_hash"], **record}.items() >= origin.items():
            log.info("%s holds this model already.", out)
            return record["report"]
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise TopicscopeError(f"{out} holds something else. Choose a new or empty folder for --out.")


@contextmanager
def _draft_folder(out: Path, key: str) -> Iterator[Path]:
    """A folder whose files move to `out` if the block ends well. Then they are never deleted.

    It lies inside `out`, which may be a mount point that nothing can be renamed to.
    """
    draft = out / f"{DRAFT_PREFIX}{key}"
    shutil.rmtree(draft, ignore_errors=True)  # What this command left when it was killed.
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise TopicscopeError(f"Cannot write {out}: {first_line(error)}") from error
    try:
        yield draft
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    if _has_content(out):
        raise TopicscopeError(f"Files appeared in {out} meanwhile, so the model stays in {draft}.")
    for file in sorted(draft.iterdir(), key=lambda file: file.name == RECORD_FILE):
        file.rename(out / file.name)
    draft.rmdir()


def _has_content(folder: Path) -> bool:
    """Whether a folder holds anything but the draft of a killed command."""
    return any(not path.name.startswith(DRAFT_PREFIX) for path in folder.iterdir())


@contextmanager
def _seeded_torch(workers: int | None, seed: int) -> Iterator[None]:
    """Sets torch's threads and seed, and leaves the caller's own as they were."""
    with restoring_threads(), torch.random.fork_rng():
        torch.set_num_threads(workers or torch.get_num_threads())
        torch.manual_seed(seed)
        try:
            yield
        except torch.OutOfMemoryError as error:  # Smaller batches would train another model.
            raise TopicscopeError(
                "The device ran out of memory. Lower --batch-size or --max-tokens."
            ) from error


def _read_examples(
    database: Database,
    corpus: Corpus,
    labelled: list[int],
    tokenizer: EncoderTokenizer,
    settings: FinetuneSettings,
) -> tuple[list[str], Examples]:
    sample = sample_documents(
        database,
        corpus,
        lambda texts: tokenizer.count(list(map(plain_text, texts))),
        token_budget=settings.token_budget or None,
        seed=settings.seed,
        max_tokens=min(settings.max_tokens, tokenizer.max_pieces),
        among=labelled,
    )
    log.info("Using %s of the %s labelled documents.", f"{len(sample):,}", f"{len(labelled):,}")
    sequences: list[list[int]] = []
    labels: list[str] = []
    for part in sample.parts(100_000):
        rows = read_documents(database, corpus, ["text", "label"], part.positions.tolist())
        encodings = tokenizer.encode(list(map(plain_text, rows["text"].to_pylist())))
        sequences += map(_both_ends, (encoding.ids for encoding in encodings), part.tokens)
        labels += rows["label"].to_pylist()
    names = sorted(set(labels))
    if len(names) < 2 or len(labels) < 4:
        raise TopicscopeError(
            f"The sample has {len(labels)} labelled documents in {len(names)} classes, too few to "
            "train on and hold out. Raise --token-budget, or use a larger corpus."
        )
    numbers = {label: number for number, label in enumerate(names)}
    return names, Examples(sequences, np.array([numbers[label] for label in labels]))


def _both_ends(ids: list[int], count: int) -> list[int]:
    """Cut the middle out of a long text: its start names the subject, and its end the verdict."""
    tail = count // 2
    return ids[: count - tail] + ids[len(ids) - tail :]


def _train(
    classifier: Classifier, examples: Examples, settings: FinetuneSettings, folder: Path
) -> Report:
    """Train, and leave in `folder` the weights of the epoch that did best in validation.

    Picking the best of several flatters its score, so accuracy is reported on other documents.
    """
    random = np.random.default_rng(settings.seed)
    cut = max(round(HELD_OUT_SHARE * len(examples)), 2)
    order = random.permutation(len(examples))
    validation, test, training = map(examples.take, np.split(order, [cut // 2, cut]))
    accuracies: list[float] = []
    with progress("Fine-tuning", settings.epochs * len(training)) as advance:
        for epoch in classifier.train(
            training,
            epochs=settings.epochs,
            batch_size=settings.batch_size,
            learning_rate=settings.learning_rate,
            random=random,
            advance=advance,
        ):
            accuracy = classifier.accuracy(validation, settings.batch_size)
            log.info("Epoch %d: validation accuracy %.3f.", epoch, accuracy)
            if accuracy > max(accuracies, default=-1):
                classifier.model.save_pretrained(folder)
                test_accuracy = classifier.accuracy(test, settings.batch_size)
            accuracies.append(accuracy)
    return {
        "classes": classifier.model.config.num_labels,
        "training_documents": len(training),
        "held_out_documents": cut,
        "test_documents": len(test),
        "tokens": sum(map(len, examples.sequences)),
        "best_epoch": int(np.argmax(accuracies)) + 1,
        "accuracy": test_accuracy,
        "majority_accuracy": float(np.bincount(test.classes).max() / len(test)),
        "epoch_accuracies": accuracies,
    }


def _complete_folder(folder: Path, checkpoint: Checkpoint, record: Report) -> None:
    load_pretrained("AutoTokenizer", checkpoint).save_pretrained(folder)
    (folder / RECORD_FILE).write_text(json.dumps(record, indent=2), encoding="utf-8")
