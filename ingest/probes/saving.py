"""Writing a model without some neurons, as a folder that plain transformers loads."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import torch

from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.loading import load_decoder, load_pretrained, stored_precision
from topicscope.ingest.probes.own_model import ablated
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.results import details

NOTE = "topicscope-edit.json"


def new_folder(name: Any) -> Path:
    """Refuses a place that holds anything, so no model is ever overwritten."""
    folder = Path(name).expanduser().resolve()
    try:
        is_taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not is_taken:
            TemporaryDirectory(dir=nearest).cleanup()
    except OSError as error:
        raise TopicscopeError(f"Cannot write to {name}: {error.strerror}.") from error
    if is_taken:
        raise TopicscopeError(f"{name} is not empty. Save the model in a new folder.")
    return folder


def save_ablated(checkpoint: Checkpoint, result: pa.Table, folder: Path) -> None:
    """With its tokeniser, and a note of the edit. It keeps the source's precision.

    An adapter is merged and saved in float32, since rounding would lose its small changes.
    """
    model = load_decoder(checkpoint)
    model.to(torch.float32 if checkpoint.adapter else stored_precision(checkpoint))
    if model.get_input_embeddings().weight is not model.get_output_embeddings().weight:
        model.config.tie_word_embeddings = False  # An adapter may have changed one of the two.
    earlier = checkpoint.folder / NOTE
    note = {
        "model": checkpoint.name,
        "revision": checkpoint.revision,
        "edit": "The output weights of these MLP neurons, named LAYER.NEURON, are 0.",
        "neurons": details(result)["neurons"],
        "verdict": details(result)["verdict"],
        "tests": result.drop_columns(["hurt_most", "hurt_by"]).to_pylist(),
        "earlier_edit": json.loads(earlier.read_bytes()) if earlier.is_file() else None,
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as draft, ablated(model, result):
            model.save_pretrained(draft)
            load_pretrained("AutoTokenizer", checkpoint).save_pretrained(draft)
            Path(draft, NOTE).write_text(json.dumps(note, indent=2) + "\n", encoding="utf-8")
            # The folder is no model until it has its config.json.
            for path in sorted(Path(draft).iterdir(), key=lambda path: path.name == "config.json"):
                path.rename(folder / path.name)
    except Exception as error:  # safetensors has an error of its own for a full disk.
        raise TopicscopeError(
            f"Could not save the model in {folder}: {first_line(error)}"
        ) from error
