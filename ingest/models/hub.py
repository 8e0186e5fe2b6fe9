"""Downloading a model's files from the Hugging Face hub."""

from pathlib import Path

from topicscope.warehouse.errors import TopicscopeError, first_line

# Everything but weights that transformers reads. Python files are never fetched, let alone run.
# The only subfolders are the numbered ones of sentence-transformers, such as 1_Pooling.
SMALL_FILES = ["*.json", "*.jinja", "merges.txt", "vocab.txt", "*.model", "[0-9]_Dense/*"]
OTHER_FOLDERS = ["[!0-9]*/*"]
HUB_TIMEOUT_SECONDS = 15


def is_stalled(source: str) -> bool:
    """Whether the hub is silent. Its client would then wait for ever, even with a cached model."""
    from huggingface_hub import model_info

    try:
        model_info(source.partition("@")[0], timeout=HUB_TIMEOUT_SECONDS)
    except Exception as error:  # The download reports any other failure better.
        return "timeout" in type(error).__name__.lower()
    return False


def download(source: str, patterns: list[str], from_cache: bool = False) -> Path:
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils import disable_progress_bars, enable_progress_bars

    name, _, revision = source.partition("@")
    (disable_progress_bars if patterns is SMALL_FILES else enable_progress_bars)()
    try:
        return Path(
            snapshot_download(
                name,
                revision=revision or None,
                allow_patterns=patterns,
                ignore_patterns=OTHER_FOLDERS,
                local_files_only=from_cache,
            )
        )
    except errors.GatedRepoError as error:
        raise TopicscopeError(
            f"Model {name} is gated. Accept its terms on huggingface.co, then set HF_TOKEN "
            "or run `hf auth login`."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise TopicscopeError(f"Model {name} has no revision {revision!r}.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise TopicscopeError(
            f"Unknown model {source!r}: it is neither a folder nor a model on huggingface.co. "
            "A private model needs HF_TOKEN."
        ) from error
    except Exception as error:  # The HTTP library's exceptions have no common base with OSError.
        raise TopicscopeError(
            f"Could not download model {source!r}, and it is no folder. Check the name and the "
            f"connection: {first_line(error.__cause__ or error)}"
        ) from error
