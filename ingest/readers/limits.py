"""How large an input may be. Each limit is far above real use, and is refused on sight."""

from topicscope.warehouse.errors import TopicscopeError

MAX_DOCUMENT_CHARACTERS = 50_000_000
MAX_VOCABULARY_SIZE = 1_000_000
MAX_NESTING = 64
MAX_COUNT = 2**31 - 1
# For what cannot be streamed: JSON that is not in lines, a topic file or a word list.
MAX_LOADED_CHARACTERS = 500_000_000


def too_long(where: str) -> TopicscopeError:
    return TopicscopeError(
        f"{where} is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters for one "
        "document. Split it into several."
    )


def too_deep(where: str) -> TopicscopeError:
    return TopicscopeError(f"{where} is nested deeper than the limit of {MAX_NESTING} levels.")
