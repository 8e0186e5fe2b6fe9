"""The tables of docs/results/own-methods.md: python -m benchmarks.results_subjects DATA MODEL

DATA holds wikipedia/part-*.parquet. The warehouse needs a run of `explain` or `mine` on MODEL, for
`search` to read.
"""

import argparse
import sys
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

import duckdb
import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, AutoTokenizer

import topicscope
from benchmarks.harness import print_table
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.edits import editing
from topicscope.ingest.models.encoders import open_encoder
from topicscope.ingest.models.linear import speed_up
from topicscope.ingest.models.sentence_embeddings import SentenceEmbedder
from topicscope.ingest.probes.neuron_groups import group_of, random_group, read_neurons
from topicscope.solve.effects import clustered_mean

SUBJECTS = [
    "oxygen hydrogen", "baseball pitcher", "court judge", "guitar album", "volcano eruption",
    "virus infection", "ship navy", "planet orbit", "poem poet", "bank currency",
]  # fmt: skip
PROMPTS = ["Yesterday I", "The most important thing is", "She told me that", "In 1995,", "This is"]
JUDGE = "sentence-transformers/all-MiniLM-L6-v2"
NEURONS = 20
PASSAGES = 20
OTHER_PASSAGES = 6
TOKENS = 64
BATCH = 2


def open_paragraphs(data: Path) -> duckdb.DuckDBPyConnection:
    """A table `paragraphs`, with the words that each opens with. Parts 0 to 3 are left out: they
    served to develop the method.
    """
    connection = duckdb.connect()
    connection.execute(
        """
        create table paragraphs as
        select id, text, string_split_regex(lower(left(text, 260)), '[^a-z]+') as words
        from (select id, unnest(string_split(text, chr(10))) as text from read_parquet(?))
        where length(text) > 400
        """,
        [str(data / "wikipedia/part-[4-7].parquet")],
    )
    return connection


def read_paragraphs(data: Path) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """For each subject: (paragraphs that open with both its words, others drawn at random).

    An article gives at most one of each.
    """
    connection = open_paragraphs(data)

    def draw(condition: str, subject: str, count: int) -> list[str]:
        query = f"""
            select arg_min(text, md5(text)) from paragraphs where {condition}
            group by id order by md5(id || $subject) limit {count}
        """
        rows = connection.execute(query, {"subject": subject}).fetchall()
        return [text for (text,) in rows]

    on, off = (
        "list_has_all(words, split($subject, ' '))",
        "not list_has_any(words, split($subject, ' '))",
    )
    return (
        {subject: draw(on, subject, PASSAGES) for subject in SUBJECTS},
        {subject: draw(off, subject, OTHER_PASSAGES) for subject in SUBJECTS},
    )


class Reader:
    """The model as plain transformers runs it, apart from the code that is measured."""

    def __init__(self, name: str) -> None:
        # The same function as GPT-2's own, in one kernel.
        options = {"activation_function": "gelu_pytorch_tanh"} if "gpt2" in name else {}
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, **options)
        self.model.eval().requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.checkpoint = open_checkpoint(name)

    def encode(self, texts: list[str]) -> torch.Tensor:
        rows = self.tokenizer(texts, add_special_tokens=False).input_ids
        start = self.model.config.bos_token_id
        return torch.tensor([[start, *row[:TOKENS]] for row in rows if len(row) >= TOKENS])

    def losses(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.cat([self._losses(batch) for batch in tokens.split(BATCH)])

    def _losses(self, tokens: torch.Tensor) -> torch.Tensor:
        logits = self.model(tokens[:, :-1], use_cache=False).logits
        return cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none")

    def by_gradient(self, tokens: torch.Tensor) -> tuple[list[list[int]], torch.Tensor]:
        """(the neurons whose removal raises this very loss most to first order, the losses)."""
        gates = torch.ones(self.checkpoint.layers, self.checkpoint.mlp_size, requires_grad=True)

        def gate(layer: int, values: torch.Tensor) -> torch.Tensor:
            return values * gates[layer]

        parts = []
        with editing(self.model, gate):
            for batch in tokens.split(BATCH):
                parts.append(self._losses(batch))
                parts[-1].sum().backward()
        picked = gates.grad <= gates.grad.flatten().kthvalue(NEURONS).values
        return picked.nonzero().tolist(), torch.cat(parts).detach()


def ablation(warehouse, model: str, paragraphs, others) -> None:
    reader, generator = Reader(model), np.random.default_rng(0)
    results = defaultdict(list)
    gradients = [reader.by_gradient(reader.encode(paragraphs[subject])) for subject in SUBJECTS]
    speed_up(reader.model)
    for subject, (by_gradient, plain) in zip(SUBJECTS, gradients, strict=True):
        on, off = reader.encode(paragraphs[subject]), reader.encode(others[subject])
        plain_off = reader.losses(off)
        found = read_neurons(warehouse.find(model, subject, limit=NEURONS))
        topics = warehouse.search(subject, model=model, polarity="pos", limit=200)
        random = random_group(group_of(found, reader.checkpoint), generator)
        groups = {
            "`find`": found,
            "`search`": list(dict.fromkeys(read_neurons(topics) if len(topics) else []))[:NEURONS],
            "Random": random.nonzero().tolist(),
            "Gradient": by_gradient,
        }
        pieces = [reader.tokenizer.decode(token).strip().lower() for token in on[:, 1:].flatten()]
        is_asked = torch.tensor([piece in subject.split() for piece in pieces])
        for name, neurons in groups.items():
            with topicscope.ablated(reader.model, neurons) if neurons else nullcontext():
                change, elsewhere = reader.losses(on) - plain, reader.losses(off) - plain_off
            means = change.mean(), change[~is_asked].mean(), elsewhere.mean()
            results[name].append([*map(float, means), len(on), len(neurons)])
        print(subject, [round(rows[-1][0], 3) for rows in results.values()], file=sys.stderr)
    tables = {name: np.array(rows) for name, rows in results.items()}
    print_table(
        ["Neurons", "On the subject", "Without the two words", "Elsewhere", "Fewest neurons"],
        [
            [name, *map(_with_interval, rows.T[:3]), int(rows[:, 4].min())]
            for name, rows in tables.items()
        ],
    )
    print_table(
        ["Subject", "Passages", *tables, "`find`, elsewhere"],
        [
            [
                subject,
                int(own[3]),
                *(f"{rows[i, 0]:+.3f}" for rows in tables.values()),
                f"{own[2]:+.3f}",
            ]
            for i, (subject, own) in enumerate(zip(SUBJECTS, tables["`find`"], strict=True))
        ],
    )


def steering(warehouse, model: str, paragraphs) -> None:
    """The judge puts each sample with the subject whose paragraphs it is nearest."""
    judge = SentenceEmbedder(open_encoder(JUDGE), torch.device("cpu"))
    centres = np.stack([judge.embed([t[:300] for t in paragraphs[s]]).mean(0) for s in SUBJECTS])
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    figures = []
    for index, subject in enumerate(SUBJECTS):
        rows = warehouse.steer(model, PROMPTS[index % len(PROMPTS)], toward=subject, seed=index)
        is_nearest = (judge.embed(rows["text"].to_pylist()) @ centres.T).argmax(axis=1) == index
        columns = rows["is_on_subject"].to_numpy(), is_nearest, rows["loss"].to_numpy()
        figures.append([half.mean() for column in columns for half in np.split(column, 2)])
    print_table(
        ["Subject", "Holds a word of it", "Nearest of the ten", "Loss"],
        [
            [name, f"{a:.0%} to {b:.0%}", f"{c:.0%} to {d:.0%}", f"{e:.2f} to {f:.2f}"]
            for name, (a, b, c, d, e, f) in zip(
                [*SUBJECTS, "Mean"], [*figures, np.mean(figures, axis=0)], strict=True
            )
        ],
    )


def _with_interval(by_subject: np.ndarray) -> str:
    mean, _, high = clustered_mean(by_subject[:, None])
    return f"{mean:+.3f} ± {high - mean:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--warehouse")
    parser.add_argument("--only", choices=["ablation", "steering"])
    options = parser.parse_args()
    warehouse = topicscope.Warehouse(options.warehouse)
    paragraphs, others = read_paragraphs(options.data)
    if options.only != "steering":
        ablation(warehouse, options.model, paragraphs, others)
    if options.only != "ablation":
        steering(warehouse, options.model, paragraphs)


if __name__ == "__main__":
    main()
