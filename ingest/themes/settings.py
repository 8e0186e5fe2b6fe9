"""The settings of `themes` and `compare`."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.settings import Option, Parameter

Explained = Annotated[
    str | os.PathLike[str], Option("A model that `explain` has run on.", is_argument=True)
]
SourceRun = Annotated[
    str | None, Option("Its run of `explain`. Default: that with most neurons, then most text.")
]


@dataclass(frozen=True, kw_only=True)
class MapSettings(common.Settings):
    detail: Annotated[
        float, Parameter("Above 1 gives more and narrower themes, and below 1 fewer.", 0.1, 10)
    ] = 1.0
    seed: common.Seed = 0
    name: common.RunName = None


@dataclass(frozen=True)
class ThemeSettings(MapSettings):
    model: Explained
    _: KW_ONLY
    run: SourceRun = None


@dataclass(frozen=True)
class CompareSettings(MapSettings):
    model_a: Explained
    model_b: Explained
    _: KW_ONLY
    run_a: SourceRun = None
    run_b: SourceRun = None
