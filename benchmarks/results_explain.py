"""Check a run of `explain` through plain transformers, on text that it never read.

python -m benchmarks.results_explain DATA WAREHOUSE MODEL

Prints the tables of docs/results/explain.md, for the first neurons of each layer. Where the
warehouse also has `mine MODEL --paths hi-i`, its topics are scored beside the patterns.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import torch
import transformers

from benchmarks.harness import print_table
from tests.plain import blocks_and_mlp_outputs
from topicscope import Warehouse

PASSAGE_TOKENS = 64
TOP_AND_RANDOM = 5  # Passages of each kind in the protocol of Bills et al. 2023.


def read_passages(
    data: Path, tokenizer: transformers.PreTrainedTokenizerBase, count: int
) -> np.ndarray:
    """[count, PASSAGE_TOKENS] token ids, each from a random place in another article."""
    generator = np.random.default_rng(0)
    texts = pq.read_table(data / "wikipedia/part-7.parquet")["text"].to_pylist()
    passages = []
    for index in generator.permutation(len(texts)):
        token_ids = tokenizer(texts[index][:6_000], add_special_tokens=False)["input_ids"]
        if len(token_ids) > PASSAGE_TOKENS and len(passages) < count:
            start = generator.integers(len(token_ids) - PASSAGE_TOKENS)
            passages.append(token_ids[start : start + PASSAGE_TOKENS])
    return np.array(passages)


@torch.inference_mode()
def read_activations(
    name: str, passages: np.ndarray, neurons: dict[int, list[int]]
) -> dict[int, np.ndarray]:
    """By layer, [neurons, passages, tokens]."""
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    outputs, found = blocks_and_mlp_outputs(model)[1], defaultdict(list)
    for layer, chosen in neurons.items():
        outputs[layer].register_forward_pre_hook(
            lambda _, inputs, at=layer, own=chosen: found[at].append(inputs[0][:, 1:, own])
        )
    started = np.pad(passages, ((0, 0), (1, 0)), constant_values=model.config.bos_token_id)
    for batch in torch.tensor(started).split(16):
        model(batch, use_cache=False)
    return {layer: torch.cat(parts).permute(2, 0, 1).numpy() for layer, parts in found.items()}


class Text:
    """Where each sequence of tokens ends, and where each word is one token."""

    def __init__(self, passages: np.ndarray, spellings: pd.DataFrame) -> None:
        self.shape, self.ends = passages.shape, defaultdict(list)
        for row, tokens in enumerate(passages.tolist()):
            for stop in range(1, len(tokens) + 1):
                for start in range(max(stop - 3, 0), stop):
                    self.ends[tuple(tokens[start:stop])].append(row * len(tokens) + stop - 1)
        self.word_places = defaultdict(list)
        for word, token_ids in spellings.itertuples(index=False):
            if len(token_ids) == 1:
                self.word_places[word] += self.ends.get(tuple(token_ids), [])
        self.content = self.places_of(list(self.word_places))

    def places_of(self, words: list[str]) -> np.ndarray:
        return np.array([at for word in words for at in self.word_places.get(word, [])], int)

    def predict(self, patterns: pd.DataFrame) -> np.ndarray:
        predicted = np.zeros(self.shape)
        pairs = zip(patterns.token_ids, patterns.weight, strict=True)
        for token_ids, weight in sorted(pairs, key=lambda pair: len(pair[0])):
            predicted.flat[self.ends.get(tuple(token_ids), [])] = weight
        return predicted

    def lift(self, words: list[str], actual: np.ndarray) -> float:
        """In standard deviations over all content words. NaN if the text has none of these."""
        own, content = actual.flat[self.places_of(words)], actual.flat[self.content]
        return (
            (own.mean() - content.mean()) / content.std() if len(own) and content.any() else np.nan
        )


def correlation(predicted: np.ndarray, actual: np.ndarray) -> float:
    """0 where either is constant."""
    if not predicted.std() or not actual.std():
        return 0.0
    return np.corrcoef(predicted.ravel(), actual.ravel())[0, 1]


def check_neuron(
    text: Text, actual: np.ndarray, patterns: pd.DataFrame, topics: pd.DataFrame, seed: int
) -> dict[str, float]:
    predicted = text.predict(patterns)
    order = np.argsort(-actual.max(axis=1))
    others = np.random.default_rng(seed).choice(order[TOP_AND_RANDOM:], TOP_AND_RANDOM, False)
    shown = [*order[:TOP_AND_RANDOM], *others]
    found = {
        "patterns": correlation(predicted, actual),
        "top_and_random": correlation(predicted[shown], actual[shown]),
    }
    supported = topics[(topics.path == "fires") & topics.is_supported.fillna(False)]
    if len(supported):
        strongest = supported.loc[supported.strength.idxmax()]
        found |= {"strength": strongest.strength, "lift": text.lift(strongest.words, actual)}
    in_topic = np.zeros(text.shape)
    in_topic.flat[
        text.places_of([w for own in topics.words[topics.kind == "mine"] for w in own])
    ] = 1
    return found | {"mined_topics": correlation(in_topic, actual)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in (("data", Path), ("warehouse", Path), ("model", str)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--passages", type=int, default=800)
    parser.add_argument("--neurons", type=int, default=128, help="the first this many of a layer")
    options = parser.parse_args()
    warehouse = Warehouse(options.warehouse)

    def rows(relation: str, condition: str = "true") -> pd.DataFrame:
        query = f"from {relation} where model = ? and {condition}"
        return warehouse.sql(query, [options.model]).to_pandas()

    sampled = f"neuron < {options.neurons}"
    neurons = rows("neurons", sampled).sort_values(["layer", "neuron"])
    patterns = rows("neuron_patterns", f"{sampled} and polarity = 'pos'")
    topics = rows(
        "neuron_topics inner join (select run, kind from runs) using (run)",
        f"{sampled} and polarity = 'pos' and path in ('fires', 'hi-i')",
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    passages = read_passages(options.data, tokenizer, options.passages)
    text = Text(passages, rows("word_tokens")[["word", "token_ids"]])
    chosen = neurons.groupby("layer").neuron.agg(list).to_dict()
    checked = []
    for layer, activations in read_activations(options.model, passages, chosen).items():
        own = patterns[patterns.layer == layer], topics[topics.layer == layer]
        for neuron, actual in zip(chosen[layer], activations, strict=True):
            found = (table[table.neuron == neuron] for table in own)
            checked.append(check_neuron(text, np.maximum(actual, 0), *found, seed=neuron))
    report(
        pd.concat([neurons.reset_index(), pd.DataFrame(checked)], axis=1),
        rows("explanation_summary"),
    )


def report(checked: pd.DataFrame, summary: pd.DataFrame) -> None:
    def line(name: object, sample: pd.DataFrame, whole: pd.DataFrame) -> list[object]:
        scores = [*sample[["mined_topics", "patterns", "top_and_random"]].mean()]
        scores += [whole.activation_score.mean(), whole.token_score.mean()]
        return [
            name,
            *(f"{score:.3f}" for score in scores),
            f"{whole.fires_topic_share.mean():.0%}",
            f"{sample.lift.median():.1f}",
            f"{whole.writes_topic_share.mean():.1%}",
        ]

    header = ["Layer", "`mine`'s topics", "Patterns", "Top and random", "Stored score"]
    header += ["Stored token ceiling", "Has a `fires` topic", "Its lift", "Writes a topic"]
    by_layer = [line(at, own, summary[summary.layer == at]) for at, own in checked.groupby("layer")]
    print_table(header, [*by_layer, line("All", checked, summary)])
    print(
        f"{len(checked):,} neurons. Stored score {checked.activation_score.mean():.3f} against "
        f"{checked.patterns.mean():.3f} here, correlated at "
        f"{checked.activation_score.corr(checked.patterns):.2f}. Stored strength "
        f"{checked.strength.median():.1f} against a lift of {checked.lift.median():.1f}, which is "
        f"over 1 for {(checked.lift.dropna() > 1).mean():.0%} and measurable for "
        f"{checked.lift.count() / checked.strength.count():.0%}."
    )


if __name__ == "__main__":
    main()
