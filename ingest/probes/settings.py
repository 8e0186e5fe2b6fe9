"""The settings of `find`, `ablate`, `steer` and `trace`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.settings import Option, Settings
from topicscope.warehouse.errors import TopicscopeError

MAX_TOP = 100
MAX_PAIRS = 1_000
# Each of these is written twice and read twice, which takes GPT-2 about half an hour on a laptop.
MAX_STEERED_TOKENS = 50_000

# A list of words and phrases, or one string: words separated by spaces, or phrases by commas.
Words = str | Sequence[str] | None

SubjectWords = Annotated[
    Words,
    Option("The subject's words. Quote a phrase.", flag_type=list[str], is_argument=True),
]
Chat = Annotated[
    bool | None,
    Option(
        "Put the text in the model's chat template, or leave it plain. Default: a finished "
        "sentence goes in any template, and an unfinished one is continued.",
        flags=("--chat/--no-chat",),
    ),
]
Directions = Annotated[
    Any,
    Option("Use the features of the autoencoder in this folder as the neurons.", flag_type=Path),
]
Pairs = Annotated[
    Any,
    Option(
        f"A table of up to {MAX_PAIRS:,} prompts, in any format that `corpus add` reads. Its "
        "columns are text and next, and optionally against and versus.",
        flag_type=Path,
    ),
]


@dataclass(frozen=True)
class SubjectSettings(Settings):
    """The ways to give a subject, other than by words."""

    _: KW_ONLY
    examples: Annotated[
        Any,
        Option("Texts on the subject, in any format that `corpus add` reads.", flag_type=Path),
    ] = None
    corpus: Annotated[
        str | None, Option("A corpus with text: the one that has --label, or other text.")
    ] = None
    label: Annotated[str | None, Option("The subject is this label of --corpus.")] = None
    topic: Annotated[str | None, Option("The subject is this topic, as TOPIC_SET:ID.")] = None
    seed: Annotated[int, Option("Seed of every random step.", low=0)] = 0
    directions: Directions = None
    device: common.Device = None


@dataclass(frozen=True)
class FindSettings(SubjectSettings):
    model: common.ModelName
    words: SubjectWords = None
    _: KW_ONLY
    limit: Annotated[int, Option("Neurons to list.", 1, 10_000)] = 20


@dataclass(frozen=True)
class AblateSettings(SubjectSettings):
    model: common.ModelName
    words: SubjectWords = None
    _: KW_ONLY
    neurons: Annotated[
        Any,
        Option(
            "Remove these, such as 7.1201,9.840. Default: those that `find` gives for the subject, "
            "or `trace` for the pairs.",
            flag_type=str,
        ),
    ] = None
    limit: Annotated[int, Option("Neurons to find and remove.", 1, 10_000)] = 20
    passages: Annotated[int, Option("Passages of each kind of text to test on.", 2, 10_000)] = 32
    pairs: Pairs = None
    chat: Chat = None
    out: Annotated[
        Any, Option("Save the model without the neurons in this new folder.", flag_type=Path)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.out is not None and self.directions is not None:
            raise TopicscopeError(
                "A model without some features cannot be saved: they are no part of its weights."
            )


@dataclass(frozen=True)
class SteerSettings(SubjectSettings):
    model: common.ModelName
    prompt: Annotated[str, Option("The text to continue, in quotes.", is_argument=True)]
    _: KW_ONLY
    toward: Annotated[
        Words, Option("Words of the subject to steer toward. Commas separate phrases.")
    ] = None
    away_from: Annotated[Words, Option("Words of a subject to steer away from.")] = None
    strength: Annotated[float, Option("Multiply the calibrated dose by this.", 0, 100)] = 1.0
    samples: Annotated[int, Option("Plain samples, and as many steered.", 1, 10_000)] = 8
    max_tokens: Annotated[int, Option("Tokens in a sample.", low=1)] = 40
    chat: Chat = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.samples * self.max_tokens > MAX_STEERED_TOKENS:
            raise TopicscopeError(
                f"{self.samples:,} samples of {self.max_tokens:,} tokens are past the limit of "
                f"{MAX_STEERED_TOKENS:,} tokens. Lower --samples or --max-tokens."
            )


@dataclass(frozen=True)
class TraceSettings(Settings):
    model: common.ModelName
    text: Annotated[str | None, Option("A sentence or two, in quotes.", is_argument=True)] = None
    _: KW_ONLY
    next: Annotated[
        str | None, Option("Explain this next word. Default: the token that the model predicts.")
    ] = None
    versus: Annotated[
        str | None, Option("A rival word. Explain why the model prefers --next to it.")
    ] = None
    against: Annotated[
        str | None,
        Option("A twin of the text that differs in what you ask about. Default: plain English."),
    ] = None
    pairs: Pairs = None
    heads: Annotated[bool, Option("List attention heads, and not neurons.")] = False
    limit: Annotated[int, Option("Neurons to list that push toward the word.", 1, 10_000)] = 10
    layers: common.Layers = None
    out: Annotated[
        Any,
        Option(
            "Draw the circuit in this .svg, or write it as Neuronpedia's .json.", flag_type=Path
        ),
    ] = None
    chat: Chat = None
    directions: Directions = None
    by: Annotated[
        str | None,
        Option(
            "Rank by contribution to the next token, or by write: how much is written at each "
            "token. Default: contribution, unless --run is given.",
            choices=("contribution", "write"),
        ),
    ] = None
    top: Annotated[int, Option("By write, neurons to list for each token.", 1, MAX_TOP)] = 3
    run: Annotated[
        str | None, Option("By write, the run to take topics from. Default: the widest that fits.")
    ] = None
    device: common.Device = None

    @property
    def is_by_write(self) -> bool:
        return self.by == "write" or self.run is not None

    def __post_init__(self) -> None:
        super().__post_init__()
        names = ("next", "versus", "pairs", "out", "directions")
        given = [name for name in names if getattr(self, name) is not None] + ["heads"] * self.heads
        if self.is_by_write and (given or self.by == "contribution"):
            flag = given[0] if given else "by contribution"
            raise TopicscopeError(
                f"--{flag} asks why a word comes next, and --run or --by write what is written at "
                "each token. Ask for one."
            )
        if self.pairs is None and self.text is None:
            raise TopicscopeError("Give a text in quotes, or a table of prompts with --pairs.")
        if self.pairs is not None and {self.text, self.next, self.versus, self.against} != {None}:
            raise TopicscopeError(
                "With --pairs, the texts and words come from the table's columns: text, next, "
                "against and versus."
            )
        if self.out is not None and Path(self.out).suffix.lower() not in (".svg", ".json"):
            raise TopicscopeError(f"--out takes a file that ends in .svg or .json, not {self.out}.")
