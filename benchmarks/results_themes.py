"""The figures of docs/results/own-methods.md.

python -m benchmarks.results_themes DATA WAREHOUSE MODEL

The warehouse holds `explain MODEL`. DATA holds wikipedia/part-*.parquet.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from benchmarks.harness import print_table
from benchmarks.results_subjects import Reader, open_paragraphs
from topicscope import Warehouse, ablated
from topicscope.solve.themes import NO_THEME, find_themes

SAMPLED_THEMES = 10
NEURONS = 20
PASSAGES = 16


def first_words(word_ids: np.ndarray) -> tuple[list[set[int]], float]:
    """(each theme's first ten words, the share of the topics that are in a theme)."""
    rows = np.repeat(np.arange(len(word_ids)), word_ids.shape[1])
    found = find_themes(csr_array((np.ones(word_ids.size), (rows, word_ids.ravel()))))
    words = [set(row.indices[np.argsort(-row.data)[:10]]) for row in found.word_counts]
    return words, np.mean(found.of_topics != NO_THEME)


def stability(warehouse: Warehouse, run: str) -> None:
    query = """
        select hash(layer, neuron) % 2 = 0 as half, words from neuron_topics
        where run = ? and is_supported order by topic_id
    """
    topics = warehouse.sql(query, [run]).to_pandas()
    real = pd.factorize(np.concatenate(topics.words), sort=True)[0].reshape(len(topics), -1)
    shuffled = np.random.default_rng(0).permutation(real.ravel()).reshape(real.shape)
    rows = []
    for name, word_ids in (("Real topics", real), ("Words shuffled between topics", shuffled)):
        (a, held), (b, _) = (first_words(word_ids[half]) for half in (topics.half, ~topics.half))
        is_matched = [any(len(own & other) >= 5 for other in b) for own in a]
        matched = f"{np.mean(is_matched):.0%}" if a else "-"
        rows.append([name, f"{len(a)} and {len(b)}", f"{held:.0%}", matched])
    print_table(["Two halves of the neurons", "Themes", "Topics held", "Have a match"], rows)


def ablation(warehouse: Warehouse, model: str, themes: pd.DataFrame, data: Path) -> None:
    connection = open_paragraphs(data)
    query = f"""
        select text from (select *, len(list_intersect(words, ?)) as held from paragraphs)
        qualify row_number() over (partition by id order by held desc, md5(text)) = 1
        order by held desc, md5(text) limit {PASSAGES}
    """
    strongest = f"""
        select layer, neuron from neuron_themes
        where topic_set = ? and theme_id = ? and side = 'fires'
        group by all order by max(strength) desc, layer, neuron limit {NEURONS}
    """
    reader, rows = Reader(model), []
    others = connection.execute(f"select text from paragraphs order by md5(text) limit {PASSAGES}")
    elsewhere = reader.encode([text for (text,) in others.fetchall()])
    plain_elsewhere = reader.losses(elsewhere).mean()
    for theme in themes.sample(SAMPLED_THEMES, random_state=0).itertuples():
        texts = connection.execute(query, [list(theme.words[:20])]).fetchall()
        own = reader.encode([text for (text,) in texts])
        plain = reader.losses(own).mean(), plain_elsewhere
        with ablated(reader.model, warehouse.sql(strongest, [theme.topic_set, theme.theme_id])):
            without = reader.losses(own).mean(), reader.losses(elsewhere).mean()
        rows.append([theme.name, *(f"{b - a:+.3f}" for a, b in zip(plain, without, strict=True))])
    print_table(["Theme", "Change in loss on its text", "On other text"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in (("data", Path), ("warehouse", Path), ("model", str)):
        parser.add_argument(name, type=kind)
    options = parser.parse_args()
    warehouse = Warehouse(options.warehouse)
    themes = warehouse.themes(options.model).to_pandas()
    stability(warehouse, themes.run[0])
    ablation(warehouse, options.model, themes, options.data)


if __name__ == "__main__":
    main()
