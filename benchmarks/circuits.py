"""How much `trace` explains, and how long it takes: python -m benchmarks.circuits [MODEL]"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers

import topicscope
from benchmarks.harness import print_table

# (a template, the two words that fill it, the word that follows each).
TASKS = {
    "Agreement": [
        (template, f"{noun}s", noun, "are", "is")
        for template, noun in (
            ("The {} near the window", "lamp"),
            ("The {} behind the barn", "horse"),
            ("The {} on the shelf", "book"),
            ("The {} from the village", "farmer"),
            ("The {} under the bridge", "boat"),
            ("The {} beside the road", "tree"),
            ("The {} in the office", "clerk"),
            ("The {} above the desk", "picture"),
        )
    ],
    "Pronouns": [
        (template, woman, man, "she", "he")
        for template, woman, man in (
            ("The {} said that", "nurse", "doctor"),
            ("The {} laughed because", "girl", "boy"),
            ("Yesterday {} told us that", "Anna", "Peter"),
            ("My {} left early because", "mother", "father"),
            ("The {} promised that", "queen", "king"),
            ("When {} came home,", "Sarah", "David"),
            ("The {} admitted that", "actress", "actor"),
            ("Our {} was tired, so", "aunt", "uncle"),
        )
    ],
    "Capitals": [
        ("The capital of {} is", *each.split())
        for each in (
            "France Italy Paris Rome",
            "Spain Poland Madrid Warsaw",
            "Japan China Tokyo Beijing",
            "Germany Austria Berlin Vienna",
            "Russia Greece Moscow Athens",
            "Egypt Iraq Cairo Baghdad",
            "Ireland England Dublin London",
            "Norway Sweden Oslo Stockholm",
        )
    ],
}
LONG = "When Mary and John went to the store, John gave a drink to"


def pairs_of(task: str) -> list[dict[str, str]]:
    return [
        {"text": template.format(a), "against": template.format(b), "next": word, "versus": rival}
        for template, a, b, word, rival in TASKS[task]
    ]


def shares(warehouse: topicscope.Warehouse, model: str) -> None:
    rows = []
    for task in TASKS:
        pairs = pairs_of(task)
        each = [topicscope.details(warehouse.trace(model, **pair))["figures"] for pair in pairs]
        shared = topicscope.details(warehouse.trace(model, pairs=pairs))["figures"]
        figures = [
            *(statistics.mean(one[name] for one in each) for name in ("undone", "kept_alone")),
            *(shared[name] for name in ("undone", "undone_held_out", "undone_by_random")),
        ]
        rows.append([task, *(f"{figure:z.2f}" for figure in figures)])
    print_table(["Task", "Own ten", "Kept alone", "Shared ten", "Held out", "Random"], rows)


def cpu_seconds(step: Callable[[], object], repeats: int) -> float:
    step()
    started = time.process_time()
    for _ in range(repeats):
        step()
    return (time.process_time() - started) / repeats


def speed(warehouse: topicscope.Warehouse, model: str, out: Path) -> None:
    """One prompt traced, measured and drawn, in forward passes of that prompt."""
    probe, rows = warehouse._probe(model, None), []
    theirs = transformers.AutoModelForCausalLM.from_pretrained(
        probe.checkpoint.folder, dtype=torch.float32
    )
    twin = LONG.replace(", John", ", Mary")
    long = {"text": LONG, "against": twin, "next": "Mary", "versus": "John"}
    for pair in (pairs_of("Pronouns")[0], long):
        ids = probe.tokens.ids(pair["text"])
        traced = cpu_seconds(partial(warehouse.trace, model, **pair, out=out), 2)
        with torch.no_grad():
            plain = cpu_seconds(partial(theirs, torch.tensor([probe.tokens.start + ids])), 8)
        own = cpu_seconds(partial(probe.decoder.next_token, ids), 8)
        rows.append([len(ids), f"{traced:.1f}", f"{traced / plain:.0f}", f"{traced / own:.0f}"])
    print_table(["Tokens", "CPU seconds", "Passes of transformers", "Passes of our own"], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="gpt2")
    parser.add_argument("--only", choices=["shares", "speed"])
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        warehouse = topicscope.Warehouse(Path(folder, "none.duckdb"))
        if options.only != "shares":
            speed(warehouse, options.model, Path(folder, "circuit.svg"))
        if options.only != "speed":
            shares(warehouse, options.model)


if __name__ == "__main__":
    main()
