"""Explaining neurons."""

from typing import Any

import typer

from topicscope.cli.options import Format, WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows, say
from topicscope.ingest.explain.settings import ExplainSettings

commands = typer.Typer()


@commands.command()
@flags_of(ExplainSettings)
def explain(style: Format = "table", warehouse: WarehousePath = None, **settings: Any) -> None:
    """Find what each MLP neuron fires on and what it writes, and test both.

    It needs no corpus: the model writes its own text. A wider slice extends the same run.

    Example: topicscope explain gpt2 --layers 5
    """
    summary = open_warehouse(warehouse).explain(**settings)
    if style != "table":
        print_rows(summary, style)
        return
    [first] = summary[:1].to_pylist()
    say(f"Run {first['run']}")
    if settings.get("directions"):
        say(f"The features are stored as the neurons of the model {first['model']}.")
    print_rows(summary.drop_columns(["run", "model"]))
    say()
    say("Scores say how well a neuron is predicted on held-out text, from 0 to 1: label_score by")
    say("its label alone, and activation_score by all its patterns.")
    say("`topicscope show MODEL LAYER.NEURON` prints one, and `topicscope search WORD` finds some.")
