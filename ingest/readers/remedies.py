"""What a reader tells the user to do: give a flag if the command has it, or else edit the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_has_flags = ContextVar("has_flags", default=True)


def remedy(with_flag: str, without_flag: str) -> str:
    return with_flag if _has_flags.get() else without_flag


@contextmanager
def without_flags() -> Iterator[None]:
    """For reading a file to which no flag of `ReadOptions` applies."""
    token = _has_flags.set(False)
    try:
        yield
    finally:
        _has_flags.reset(token)
