"""Loading a checkpoint through transformers and peft, exactly as its files have it."""

import functools
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from topicscope.ingest.models.anatomy import auto_class_of
from topicscope.ingest.models.checkpoints import ADAPTER_CONFIG, Checkpoint, quantised
from topicscope.warehouse.errors import TopicscopeError, first_line

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def load_pretrained(auto_class: str, checkpoint: Checkpoint, **options: Any) -> Any:
    """`transformers.<auto_class>.from_pretrained`, quietly, and never with a model's own code."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    is_tokenizer = auto_class == "AutoTokenizer"
    folder = checkpoint.tokenizer_folder if is_tokenizer else checkpoint.weights_folder
    with _reading(checkpoint), _without_adapter(folder) as plain:
        return getattr(transformers, auto_class).from_pretrained(
            plain, trust_remote_code=False, local_files_only=True, **options
        )


def load_decoder(checkpoint: Checkpoint) -> Any:
    """The model with its head, on the CPU. Its matrices stay in their files and their precision.

    All else is float32, so that no scale or frequency is rounded on the way.
    """
    with _matrices_in(stored_precision(checkpoint)):
        model, loading = load_pretrained(
            auto_class_of(checkpoint.config["model_type"]),
            checkpoint,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    _require_same_weights(checkpoint, model, loading)
    model = with_adapter(model, checkpoint)
    for name, module in list(model.named_modules()):
        if type(module).__name__ == "NewGELUActivation":  # The same function, in one kernel.
            model.set_submodule(name, nn.GELU("tanh"))
    return model.eval().requires_grad_(False)


def stored_precision(checkpoint: Checkpoint) -> torch.dtype:
    """The type that holds all of its matrices exactly. Raises if any is quantised."""
    from transformers.modeling_utils import load_state_dict

    with _reading(checkpoint):
        files = [load_state_dict(str(path), "meta") for path in checkpoint.weight_files]
    types = set()
    for name, tensor in (item for file in files for item in file.items()):
        if name.endswith("weight") and tensor.ndim == 2:
            if tensor.dtype not in FLOATS:
                raise quantised(checkpoint.source, f"{name} is stored as {tensor.dtype}")
            types.add(tensor.dtype)
    return functools.reduce(torch.promote_types, types or {torch.float32})


def with_adapter(model: Any, checkpoint: Checkpoint) -> Any:
    """The model with the checkpoint's adapter, if it has one, merged in float32."""
    if checkpoint.adapter is None:
        return model
    from peft import PeftModel
    from peft.tuners.tuners_utils import BaseTunerLayer

    if checkpoint.token_count > len(model.get_input_embeddings().weight):
        model.resize_token_embeddings(checkpoint.token_count, mean_resizing=False)
    model.get_input_embeddings().float()  # An adapter may bring its own.
    with _reading(checkpoint), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Found missing adapter keys")
        adapted = PeftModel.from_pretrained(model, checkpoint.folder, torch_device="cpu")
        for layer in adapted.modules():
            if isinstance(layer, BaseTunerLayer):  # A copy, since embeddings may be tied.
                base = layer.get_base_layer().float()
                base.weight = nn.Parameter(base.weight.clone())
        return adapted.merge_and_unload(safe_merge=True)


@contextmanager
def _without_adapter(folder: Path) -> Iterator[Path]:
    """transformers would load an adapter that lies beside the weights, and less well than peft."""
    if not (folder / ADAPTER_CONFIG).is_file() or not (folder / "config.json").is_file():
        yield folder
        return
    with TemporaryDirectory() as links:
        for path in folder.iterdir():
            if path.name != ADAPTER_CONFIG:
                Path(links, path.name).symlink_to(path)
        yield Path(links)


@contextmanager
def _reading(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # A damaged file raises whatever its parser happens to.
        raise TopicscopeError(
            f"Could not load model {checkpoint.source}: {first_line(error)}"
        ) from error


@contextmanager
def _matrices_in(dtype: torch.dtype) -> Iterator[None]:
    """transformers lays a model out without memory, then loads each weight in its place's type."""
    thread = threading.get_ident()

    def retype(_: nn.Module, name: str, parameter: nn.Parameter | None) -> Any:
        if parameter is None or name != "weight" or threading.get_ident() != thread:
            return None
        is_other = parameter.is_meta and parameter.ndim == 2 and parameter.dtype != dtype
        return nn.Parameter(parameter.to(dtype)) if is_other else None

    with register_module_parameter_registration_hook(retype):
        yield


def _require_same_weights(checkpoint: Checkpoint, model: Any, loading: dict[str, Any]) -> None:
    """transformers only warns when it fills a weight with noise, or leaves one of the files out."""
    subject, prefix = f"The weights of model {checkpoint.source}", f"{model.base_model_prefix}."
    if missing := sorted(loading["missing_keys"]):
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise TopicscopeError(f"{subject} lack {missing[-1].removeprefix(prefix)}{others}.")
    misfits = [f"{name} has another shape" for name, *_ in loading["mismatched_keys"]]
    modules = dict(model.base_model.named_modules())
    for name in loading["unexpected_keys"]:
        # Old checkpoints also hold attention masks, called bias, and some hold a further head.
        owner, _, kind = name.removeprefix(prefix).rpartition(".")
        block = re.match(rf"{re.escape(checkpoint.anatomy.blocks)}\.\d+", owner)
        is_weight = kind == "weight" or hasattr(modules.get(owner), "weight")
        if block and block[0] in modules and is_weight:
            misfits.append(f"it has no place for {name}")
    if misfits:
        raise TopicscopeError(f"{subject} do not match its config.json: {min(misfits)}.")
