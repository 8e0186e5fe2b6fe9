"""The first command that a newcomer runs."""

import os
import shlex
import shutil
import subprocess
import sys
from typing import Any

import typer

from topicscope import sql
from topicscope.cli.explanation_text import print_summary
from topicscope.cli.options import WarehousePath, flags_of, open_warehouse
from topicscope.cli.output import say
from topicscope.demo import DECODER, EXPLAINED, FIRST_NEURONS, DemoSettings

commands = typer.Typer()

NEXT_COMMANDS = [
    "show gpt2 {neuron}",
    "themes gpt2",
    "find gpt2 volcano lava",
    'trace gpt2 "The volcano erupted"',
    "explain gpt2",
    "dashboard",
]


@commands.command()
@flags_of(DemoSettings)
def demo(warehouse: WarehousePath = None, **settings: Any) -> None:
    """Explain every neuron of GPT-2 on a small budget, and say what to try next.

    It also fills the dashboard's other pages. It takes several minutes, and downloads GPT-2 and
    DistilBERT (0.8 GB) the first time.

    Example: topicscope demo
    """
    opened = open_warehouse(warehouse)
    print("Loading GPT-2. The first run also downloads it, and compiles code.", file=sys.stderr)
    compiling = [sys.executable, "-m", "topicscope.solve.precompile"]
    with subprocess.Popen(compiling, stderr=subprocess.DEVNULL):  # What it misses compiles here.
        run = opened.explain(DECODER, **EXPLAINED | FIRST_NEURONS, **settings)["run"][0].as_py()
    [first] = opened.sql(sql.query("clearest_neuron"), {"run": run}).to_pylist()
    say("A first neuron, while the rest are explained. The model wrote the contexts.")
    print_summary(opened.show(first["model"], first["name"], run=run).to_pylist()[0])
    say()
    sys.stdout.flush()
    topics = opened.demo(**settings).to_pylist()
    neurons = {"{layer}.{neuron}".format_map(row): row for row in topics}
    say("Some of GPT-2's clearest neurons. Most are far less clear. The model wrote the contexts.")
    for neuron, row in neurons.items():
        say()
        print_summary(opened.show(row["model"], neuron, run=row["run"]).to_pylist()[0])
    say()
    # Under make the environment is not active, so the bare name would not be found.
    program = "topicscope" if shutil.which("topicscope") else os.path.relpath(sys.argv[0])
    if program.endswith("__main__.py"):
        program = f"{shlex.quote(sys.executable)} -m topicscope"
    place = f" -w {shlex.quote(str(warehouse))}" if warehouse else ""
    say("Try next:")
    for command in NEXT_COMMANDS:
        say(f"  {program} {command.format(neuron=list(neurons)[-1])}{place}")
