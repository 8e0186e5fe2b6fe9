"""Check a run of `explain` through plain transformers, on text that it never read.

python -m benchmarks.results_explain DATA WAREHOUSE MODEL

Prints the tables of docs/results/own-methods.md, for the first neurons of each layer.
"""

import argparse
import sysconfig
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import torch
import transformers

from benchmarks.harness import print_table
from tests.plain import blocks_and_mlp_outputs
from topicscope import Warehouse
from topicscope.ingest.probes.activations import Predictor
from topicscope.solve.concepts import Text

PASSAGE_TOKENS = 64
TOP_AND_RANDOM = 5  # Passages of each kind in the protocol of Bills et al. 2023.


def cut_passages(
    texts: Sequence[str], tokenizer: transformers.PreTrainedTokenizerBase, count: int
) -> np.ndarray:
    """[count, PASSAGE_TOKENS] token ids, each from a random place in another text."""
    generator, passages = np.random.default_rng(0), []
    for index in generator.permutation(len(texts)):
        token_ids = tokenizer(texts[index][:6_000], add_special_tokens=False)["input_ids"]
        if len(token_ids) > PASSAGE_TOKENS:
            start = generator.integers(len(token_ids) - PASSAGE_TOKENS)
            passages.append(token_ids[start : start + PASSAGE_TOKENS])
        if len(passages) == count:
            break
    return np.array(passages)


@torch.inference_mode()
def read_activations(
    model: torch.nn.Module, start: int, passages: np.ndarray, neurons: dict[int, list[int]]
) -> np.ndarray:
    """[neurons of all the layers, tokens]"""
    outputs, found = blocks_and_mlp_outputs(model)[1], defaultdict(list)
    hooks = [
        outputs[layer].register_forward_pre_hook(
            lambda _, inputs, at=layer, own=chosen: found[at].append(inputs[0][:, 1:, own])
        )
        for layer, chosen in neurons.items()
    ]
    for batch in torch.tensor(np.pad(passages, ((0, 0), (1, 0)), constant_values=start)).split(16):
        model(batch, use_cache=False)
    for hook in hooks:
        hook.remove()
    return torch.cat([torch.cat(parts).flatten(0, 1).T for parts in found.values()]).numpy()


def correlation(predicted: np.ndarray, actual: np.ndarray) -> float:
    """0 where either is constant."""
    if not np.ptp(predicted) or not np.ptp(actual):
        return 0.0
    return np.corrcoef(predicted.ravel(), actual.ravel())[0, 1]


def top_and_random(predicted: np.ndarray, actual: np.ndarray) -> float:
    predicted, actual = (each.reshape(-1, PASSAGE_TOKENS) for each in (predicted, actual))
    order = np.argsort(-actual.max(axis=1))
    others = np.random.default_rng(order[0]).choice(order[TOP_AND_RANDOM:], TOP_AND_RANDOM, False)
    shown = [*order[:TOP_AND_RANDOM], *others]
    return correlation(predicted[shown], actual[shown])


def check(
    neurons: pd.DataFrame, predictor: Predictor, passages: np.ndarray, real: np.ndarray
) -> pd.DataFrame:
    """The patterns on each neuron's positive side, and its label on the side that it describes."""
    rows = {
        (side["layer"], side["neuron"], side["polarity"]): row
        for row, side in enumerate(predictor.sides)
    }
    patterns, labels = predictor(Text.of(passages))
    found = []
    for neuron, values in zip(neurons.itertuples(), real, strict=True):
        own, firing = patterns[rows[neuron.layer, neuron.neuron, "pos"]], values.clip(0)
        label = labels[rows[neuron.layer, neuron.neuron, neuron.label_polarity]]
        described = firing if neuron.label_polarity == "pos" else (-values).clip(0)
        found.append(
            (correlation(own, firing), correlation(label, described), top_and_random(own, firing))
        )
    return pd.DataFrame(found, columns=["patterns", "label", "top and random"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in (("data", Path), ("warehouse", Path), ("model", str)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--passages", type=int, default=500, help="of each kind of text")
    parser.add_argument("--neurons", type=int, default=128, help="the first this many of a layer")
    options = parser.parse_args()
    warehouse = Warehouse(options.warehouse)
    query = "from neurons where model = ? and neuron < ? order by layer, neuron"
    neurons = warehouse.sql(query, [options.model, options.neurons]).to_pandas()
    places = list(zip(neurons.layer.tolist(), neurons.neuron.tolist(), strict=True))
    predictor = Predictor(warehouse._database, options.model, places, None)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModel.from_pretrained(options.model, dtype=torch.float32)
    start = tokenizer.convert_tokens_to_ids("<|endoftext|>")
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    sources = {
        "Wikipedia": pq.read_table(options.data / "wikipedia/part-7.parquet")["text"].to_pylist(),
        "Reviews": pq.read_table(options.data / "imdb.parquet")["text"].to_pylist(),
        "Python": [path.read_text(encoding="utf-8") for path in library],
    }
    chosen, scores = neurons.groupby("layer").neuron.agg(list).to_dict(), {}
    for name, texts in sources.items():
        passages = cut_passages(texts, tokenizer, options.passages)
        real = read_activations(model, start, passages, chosen)
        scores |= {
            f"{name}: {measure}": column
            for measure, column in check(neurons, predictor, passages, real).items()
        }
    stored = neurons[["activation_score", "label_score", "token_score", "is_predicted"]]
    table = pd.DataFrame(scores).join(stored.astype(float))
    means = pd.concat([table.groupby(neurons.layer).mean(), table.mean().to_frame("All").T])
    print_table(
        ["Layer", *means], [[row[0], *(f"{x:.3f}" for x in row[1:])] for row in means.itertuples()]
    )
    for own, here in (("activation_score", "patterns"), ("label_score", "label")):
        agreement = table[own].corr(table[f"Wikipedia: {here}"])
        print(f"Over {len(table):,} neurons, {own} and Wikipedia's correlate at {agreement:.2f}.")


if __name__ == "__main__":
    main()
