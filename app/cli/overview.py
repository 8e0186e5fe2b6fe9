"""What `topicscope --help` lists: the commands in the order that a newcomer needs them."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Start here": {
        "demo": "Explain GPT-2 on a small budget, to see what all this does.",
        "explain": "Find what each neuron of a model fires on and writes.",
        "dashboard": "Explore the results in a browser.",
        "show": "Print one neuron's explanation.",
        "search": "Find the neurons that are about some words.",
    },
    "Ask a model about a subject or a text": {
        "find": "List the neurons that know a subject.",
        "ablate": "Remove neurons, and measure the loss.",
        "steer": "Turn a subject's neurons up or down while the model writes.",
        "trace": "List the neurons behind a predicted token.",
    },
    "Map explained models": {
        "themes": "Group the neurons' topics into a map of the model.",
        "compare": "Find what one model has more of, and which layers match.",
    },
    "Model your documents": {
        "corpus": "Add, import and remove corpora.",
        "baseline": "Fit topics by k-means, NMF, LDA and others.",
        "assign": "Give new documents their topics.",
        "score": "Score topics that any tool made.",
        "rename": "Name a topic or a theme.",
        "report": "Write a set of topics as one HTML file.",
    },
    "The papers' methods": {
        "mine": "Split neurons into coherent topics, as Lim and Lauw do.",
        "verify": "Test whether neurons move their mined topics' words.",
        "zstm": "Find a corpus's topics in the neurons that it activates.",
        "attention": "Cluster words by attention, as Talebpour et al. do.",
        "word-weights": "Show the attention that each word of a text receives.",
        "finetune": "Train an encoder on a corpus's labels.",
    },
    "The warehouse": {
        "sql": "Run a read-only query.",
        "status": "List its corpora, models and runs.",
        "export": "Write it, or part of it, as Parquet or DuckDB.",
        "run": "Remove runs.",
        "compact": "Shrink the file.",
    },
}


class SectionedGroup(TyperGroup):
    def format_commands(self, context: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, summaries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in summaries.items()])
