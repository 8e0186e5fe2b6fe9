"""A typed prompt, read as the model's users would read it, and the word that may follow it."""

from dataclasses import dataclass
from unicodedata import normalize

import regex

from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.tokens import Tokens, pieces_of, tokens_of
from topicscope.warehouse.errors import TopicscopeError

# The end of a sentence in any script, perhaps inside closing quotes or brackets.
FINISHED = regex.compile(r"""\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*\s*$""")
PLACEHOLDER = "Placeholder"


@dataclass(frozen=True)
class Prompt:
    opening: list[int]  # The start token, or a chat template's first. It gets no row in results.
    ids: list[int]
    tokens: list[str]  # The text of each of `ids`. Part of a character reads as its bytes.
    pieces: list[str]  # The same, such that they join to the text.
    is_chat: bool
    note: str  # How it was read, in a sentence.


def read_prompt(
    checkpoint: Checkpoint, text: str, chat: bool | None = None, remedy: str = "Shorten it."
) -> Prompt:
    """`chat` None applies a chat template to a finished sentence, and continues any other.

    A last space is dropped, since models write a space together with the word after it.
    """
    tokens, name = tokens_of(checkpoint), checkpoint.name
    if not text.strip():
        raise TopicscopeError("The text is empty. Give a sentence.")
    if chat and not tokens.has_chat:
        raise TopicscopeError(f"{name} has no chat template, so it can only continue the text.")
    text = text.rstrip(" ")
    is_templated = tokens.has_chat and _has_template(tokens, text)
    if chat is None:
        chat = tokens.has_chat and bool(FINISHED.search(text))
    if chat and not is_templated:
        text = tokens.as_chat(text.removeprefix(tokens.decode(tokens.start)))
    is_chat = chat or is_templated
    [encoding] = tokens.encode([text], has_markup=True)
    opening = tokens.required_start if is_chat else tokens.start
    if encoding.ids[: len(opening)] == opening or (chat and not is_templated):
        # It brings its own. A template's first token is as unlike others as a start token is.
        skipped = len(opening) or int(is_chat and encoding.ids[0] in tokens.special)
        opening = encoding.ids[:skipped]
    else:
        skipped = 0
    ids = encoding.ids[skipped:]
    if not ids:
        raise TopicscopeError(f"The tokeniser of {name} finds no token in the text.")
    room = checkpoint.anatomy.context_length - len(opening)
    if len(ids) > room:
        raise TopicscopeError(
            f"The text has {len(ids):,} tokens, and the context of {name} has room for {room:,}. "
            f"{remedy}"
        )
    start = f"after {tokens.decode(opening)}" if opening else "with no start token"
    if is_templated:
        note = f"Read {start}, in the chat template that it already had."
    elif is_chat:
        note = f"Read {start}, as a user's turn in the chat template: the model answers it."
    else:
        unused = ", with no chat template: the model continues it" if tokens.has_chat else ""
        note = f"Read as plain text {start}{unused}."
    texts = [tokens.texts[token] for token in ids]
    return Prompt(opening, ids, texts, pieces_of(text, encoding)[skipped:], is_chat, note)


def spellings_of(checkpoint: Checkpoint, word: str) -> list[list[int]]:
    """The ways to write a next word: after a space, and without one unless one was typed.

    Which is right depends on the script and on what came before, so the model is left to choose.
    """
    tokens = tokens_of(checkpoint)
    if word in (tokens.texts[token] for token in tokens.special if token < len(tokens.texts)):
        return [tokens.ids(word, has_markup=True)]
    tokens.encode([word])  # For its message on bytes that are no text.
    forms = [word] if word[:1].isspace() else [f" {word}", word]
    spellings = zip(forms, tokens.running(forms), strict=True)
    found = [ids for form, ids in spellings if ids and _same(tokens.decode(ids), form)]
    if not word or not found:
        raise TopicscopeError(f"The tokeniser of {checkpoint.name} cannot write {word!r}.")
    return found


def conversation_frame(tokens: Tokens) -> tuple[list[int], list[int]]:
    """(the tokens before a user's words, those between them and the answer)."""
    before, _, after = tokens.as_chat(PLACEHOLDER).partition(PLACEHOLDER)
    head = tokens.ids(before.rstrip(" "), has_markup=True)
    asked = tokens.ids(before + PLACEHOLDER, has_markup=True)
    return head, tokens.ids(before + PLACEHOLDER + after, has_markup=True)[len(asked) :]


def _has_template(tokens: Tokens, text: str) -> bool:
    """Whether the text holds a marker of the chat template, or its words for the answer's turn."""
    head, middle = conversation_frame(tokens)
    markers = tokens.special.intersection(head + middle).difference(tokens.start)
    answer = tokens.decode(middle).strip()
    return bool(markers & set(tokens.ids(text, has_markup=True)) or (answer and answer in text))


def _same(written: str, typed: str) -> bool:
    """Some tokenisers lower the case, or compose accents."""
    return normalize("NFKC", written).casefold() == normalize("NFKC", typed).casefold()
