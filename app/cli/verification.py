"""Testing mined neurons on real text."""

from typing import Any

import typer

from topicscope.cli.options import WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import print_rows, say
from topicscope.ingest.verify.settings import VerifySettings

commands = typer.Typer()


@commands.command()
@flags_of(VerifySettings)
def verify(warehouse: WarehousePath = None, **settings: Any) -> None:
    """Test whether mined MLP neurons move their topics' words on real text.

    Fills topic_effects and neuron_contexts, for the topics of every run that mined the model.
    A wider slice extends the same run, and repeating the command covers topics mined since.
    The weights must be those that were mined.

    Example: topicscope verify gpt2 --corpus news --layers 10 --neurons 0-99
    """
    summary = open_warehouse(warehouse).verify(**settings)
    if not len(summary):
        say("These neurons have no topics. Where they fire most is in neuron_contexts.")
        return
    say(f"Run {summary['verify_run'][0]}")
    print_rows(summary.drop_columns(["verify_run", "model", "corpus"]))
