"""Finding a model's files, on the hub or in a folder, and telling which weights they are."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topicscope.ingest.models import hub
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables.models import Model, canonical

if TYPE_CHECKING:
    from topicscope.ingest.models.anatomy import Anatomy

log = logging.getLogger("topicscope")

Config = dict[str, Any]

SETUP_FILES = [
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "sentence_bert_config.json",
    "[0-9]_*/*",
]
VOCABULARY_FILES = ["vocab.*", "merges.txt", "*.model"]
# Saving a model again can change these, and nothing that we compute reads them.
COSMETIC_KEYS = {
    "_name_or_path", "name_or_path", "transformers_version", "architectures", "dtype",
    "torch_dtype", "use_cache", "task_specific_params", "chat_template", "padding", "truncation",
}  # fmt: skip
QUANTISATION_KEYS = ("quantization_config", "quantization", "compression_config")
QUANTISATION_FILES = "*quant*_config.json"  # Of TensorRT's ModelOpt, GPTQ and AWQ.
# In order of preference.
WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]
ADAPTER_FILES = ["adapter_model.safetensors", "adapter_model.bin"]
EMBEDDINGS = re.compile(r"\.(wte|embed_tokens|embed_in|word_embeddings)(\.base_layer)?\.weight$")
ADAPTER_CONFIG = "adapter_config.json"
# Where an adapter came from, which changes nothing that it computes.
ADAPTER_ORIGIN = {"base_model_name_or_path", "revision", "peft_version", "inference_mode"}


@dataclass(frozen=True, eq=False)
class Shape:
    """A model's sizes, which are known before its weights are."""

    config: Config

    @property
    def anatomy(self) -> "Anatomy":
        """Raises UnsupportedError unless the model is a dense decoder."""
        from topicscope.ingest.models.anatomy import UnsupportedError

        if isinstance(self._anatomy, str):
            raise UnsupportedError(self._anatomy)
        return self._anatomy

    @property
    def layers(self) -> int:
        return self._size("layers", "num_hidden_layers", "n_layer", "n_layers")

    @property
    def residual_size(self) -> int:
        return self._size("residual_size", "hidden_size", "n_embd", "dim")

    @property
    def mlp_size(self) -> int:
        size = self._size("mlp_size", "intermediate_size", "n_inner", "hidden_dim")
        return size or 4 * self.residual_size

    @property
    def token_count(self) -> int:
        return self._size("token_count", "vocab_size")

    @cached_property
    def _anatomy(self) -> "Anatomy | str":
        from topicscope.ingest.models.anatomy import read_anatomy

        return read_anatomy(self.config)

    def _size(self, name: str, *settings: str) -> int:
        """A decoder's own, or else an encoder's first setting of these names, or 0."""
        stated = next(filter(None, map(self.config.get, settings)), 0)
        return getattr(self._anatomy, name, stated)


@dataclass(frozen=True, eq=False)
class Checkpoint(Shape):
    """A model's files on this machine."""

    source: str  # The hub name, with any @revision, or the folder.
    folder: Path
    revision: str | None
    adapter: Path | None = None  # The weights of a LoRA or other peft adapter in `folder`.
    base: "Checkpoint | None" = None  # What it adapts, unless that is in `folder` too.

    @property
    def name(self) -> str:
        return self.source if self.revision else self.folder.name

    @property
    def weight_files(self) -> list[Path]:
        """Those of the model that any adapter is merged into."""
        return _weight_files(self.weights_folder)

    @property
    def all_weight_files(self) -> list[Path]:
        return [*self.weight_files, *filter(None, [self.adapter])]

    @property
    def weights_folder(self) -> Path:
        return (self.base or self).folder

    @property
    def has_tokenizer(self) -> bool:
        return any(any(self.folder.glob(each)) for each in ("tokenizer.json", *VOCABULARY_FILES))

    @property
    def tokenizer_folder(self) -> Path:
        return self.folder if self.has_tokenizer else self.weights_folder

    @property
    def pinned_source(self) -> str:
        """What another machine asks for to get these same files."""
        return f"{self.source.partition('@')[0]}@{self.revision}" if self.revision else self.source

    @cached_property
    def model(self) -> Model:
        """Its identity, for `record_model`. Reads every weight file once."""
        digest = hashlib.sha256()
        for path in self.all_weight_files:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        setup = setup_hash(self.folder)
        if self.adapter:
            settings = _read_json(self.source, self.folder / ADAPTER_CONFIG)
            # peft writes sets as lists, in any order.
            kept = {
                k: sorted(map(str, v)) if isinstance(v, list) else v for k, v in settings.items()
            }
            kept = {key: kept[key] for key in sorted(kept.keys() - ADAPTER_ORIGIN)}
            setup = fingerprint(setup, setup_hash(self.weights_folder), kept)
        return Model(
            name=self.name,
            revision=self.revision,
            weights_hash=digest.hexdigest(),
            architecture=self.config["model_type"],
            source=self.source,
            layers=self.layers,
            residual_size=self.residual_size,
            mlp_size=self.mlp_size,
            setup_hash=setup,
            fingerprint=digest.hexdigest(),
        )


def setup_hash(folder: Path) -> str:
    """A hash of what decides a model's outputs besides its weights: configuration and tokeniser."""
    files = [path for pattern in SETUP_FILES for path in sorted(folder.glob(pattern))]
    if not (folder / "tokenizer.json").is_file():
        files += [path for pattern in VOCABULARY_FILES for path in sorted(folder.glob(pattern))]
    contents: dict[str, object] = {}
    for path in files:
        name = path.relative_to(folder).as_posix()
        try:
            values = json.loads(path.read_bytes())
            contents[name] = {key: values[key] for key in values.keys() - COSMETIC_KEYS}
        except (ValueError, AttributeError):
            contents[name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def open_checkpoint(
    name: str | os.PathLike[str], check: Callable[[str, Config], object] | None = None
) -> Checkpoint:
    """Resolve a hub name, `name@revision` or a folder.

    `check` gets the name and configuration, and may refuse them before weights are downloaded.
    """
    source = canonical(os.fspath(name))
    is_folder = Path(source).is_absolute() and Path(source).is_dir()
    folder = Path(source) if is_folder else _snapshot(source)
    revision = None if is_folder else folder.name

    def fetch(patterns: list[str], is_there: Callable[[], object]) -> None:
        for pattern in patterns:
            if revision and not is_there():
                log.info("Downloading %s.", source)
                hub.download(f"{source.partition('@')[0]}@{revision}", [pattern])
        if not is_there():
            raise TopicscopeError(
                f"Model {source} lacks weight files: expected {' or '.join(patterns)}."
            )

    is_adapter, base = (folder / ADAPTER_CONFIG).is_file(), None
    if is_adapter and not ((folder / "config.json").is_file() and _has_all_weights(folder)):
        base = _open_base(source, folder, check)
        config = base.config
    else:
        config = _read_config(source, folder)
        _refuse_quantised(source, folder, config)
        if check:
            check(source, config)
        fetch(WEIGHT_FILES, lambda: _has_all_weights(folder))
    if not is_adapter:
        return Checkpoint(config, source, folder, revision)
    fetch(ADAPTER_FILES, lambda: _adapter_file(folder))
    adapter = _adapter_file(folder)
    return Checkpoint(_adapted(source, config, adapter), source, folder, revision, adapter, base)


def _open_base(
    source: str, folder: Path, check: Callable[[str, Config], object] | None
) -> Checkpoint:
    settings = _read_json(source, folder / ADAPTER_CONFIG)
    name, revision = settings.get("base_model_name_or_path"), settings.get("revision")
    remedy = f"Set base_model_name_or_path in its {ADAPTER_CONFIG} to the model that it adapts."
    if not name or canonical(name) == source:
        raise TopicscopeError(f"The adapter {source} names no base model. {remedy}")
    try:
        base = open_checkpoint(f"{name}@{revision}" if revision else name, check)
    except TopicscopeError as error:
        raise TopicscopeError(f"{source} is an adapter of {name}. {error}") from error
    if base.adapter:
        raise TopicscopeError(f"{source} adapts another adapter, {name}. Merge that one first.")
    return base


def _adapter_file(folder: Path) -> Path | None:
    return next((folder / name for name in ADAPTER_FILES if (folder / name).is_file()), None)


def _adapted(source: str, config: Config, adapter: Any) -> Config:
    """The base's configuration, with the vocabulary of any embeddings that the adapter brings."""
    from transformers.modeling_utils import load_state_dict

    if "num_virtual_tokens" in _read_json(source, adapter.with_name(ADAPTER_CONFIG)):
        raise TopicscopeError(
            f"The adapter {source} adds tokens to prompts, and changes no weights. "
            "Only adapters that can be merged, such as LoRA, are supported."
        )
    try:
        tensors = load_state_dict(str(adapter), "meta")
    except Exception as error:  # A damaged file raises whatever its parser happens to.
        raise TopicscopeError(f"Cannot read {adapter}: {first_line(error)}") from error
    sizes = [len(each) for name, each in tensors.items() if EMBEDDINGS.search(name)]
    return config | {"vocab_size": sizes[0]} if sizes and "vocab_size" in config else config


def quantised(source: str, evidence: str) -> TopicscopeError:
    return TopicscopeError(
        f"Model {source} is quantised ({evidence}). Use a floating-point copy of it."
    )


def _refuse_quantised(source: str, folder: Path, config: Config) -> None:
    for settings in (config, config.get("text_config") or {}):
        for key in filter(settings.get, QUANTISATION_KEYS):
            raise quantised(source, f"its config.json has {key}")
    for path in folder.glob(QUANTISATION_FILES):
        raise quantised(source, f"it has {path.name}")


def _weight_files(folder: Path) -> list[Path]:
    for whole in (pattern.replace("*", "") for pattern in WEIGHT_FILES):
        if (folder / whole).is_file():
            return [folder / whole]
        index = folder / f"{whole}.index.json"
        if index.is_file():
            try:
                names = set(json.loads(index.read_text(encoding="utf-8"))["weight_map"].values())
            except (ValueError, KeyError) as error:
                raise TopicscopeError(f"Cannot read {index}: {first_line(error)}") from error
            if any((folder / name).is_file() for name in names):
                return [folder / name for name in sorted(names)]
    return []


def _has_all_weights(folder: Path) -> bool:
    files = _weight_files(folder)
    return bool(files) and all(path.is_file() for path in files)


def _read_json(source: str, path: Path) -> Config:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise TopicscopeError(
            f"Model {source} has no readable {path.name}, so it is no transformers model."
        ) from error


def _read_config(source: str, folder: Path) -> Config:
    config = _read_json(source, folder / "config.json")
    if "model_type" not in config:
        raise TopicscopeError(f"The config.json of model {source} names no model_type.")
    return config


def cached_folder(source: str) -> Path | None:
    """Where a hub model's weights are cached, under its name or its old one without an owner."""
    from huggingface_hub import try_to_load_from_cache

    name, _, revision = source.partition("@")
    short = name.rpartition("/")[2]
    for known in (name, short) if canonical(short) == name else (name,):
        with suppress(ValueError):  # It is no hub name.
            for file, has_weights in (
                ("config.json", _has_all_weights),
                (ADAPTER_CONFIG, _adapter_file),
            ):
                found = try_to_load_from_cache(known, file, revision=revision or None)
                if isinstance(found, str) and has_weights(Path(found).parent):
                    return Path(found).parent
    return None


def _snapshot(source: str) -> Path:
    """A hub model's folder with its small files. Without the hub, what any tool has cached."""
    try:
        return hub.download(source, hub.SMALL_FILES, hub.is_stalled(source))
    except TopicscopeError:
        if folder := cached_folder(source):
            return folder
        raise
