"""Which themes one model has more of than another, at the depths where both are explained."""

import numpy as np
import pandas as pd

from topicscope.ingest.themes.sources import shared_layers
from topicscope.ingest.themes.theme_map import ThemeMap
from topicscope.solve.comparison import compare_shares
from topicscope.solve.significance import q_values
from topicscope.warehouse.database import Database
from topicscope.warehouse.tables.themes import Source, whole_words

THIRDS = ("early", "middle", "late")
SIDES = ("fires", "writes")
KEYS = ["theme_id", "side", "depth"]
# A word of several tokens is in none of a model's topics. Themes are not tested where one tokeniser
# spells this much more of their words whole.
WIDEST_TOKENISER_GAP = 0.2


def theme_differences(database: Database, found: ThemeMap) -> pd.DataFrame:
    """A row for each theme, side and depth. There is none if no explained depths overlap."""
    a, b = found.sources
    own, other = _holders(found, a, b), _holders(found, b, a)
    rows = own.merge(other, on=KEYS, suffixes=("_a", "_b"))
    if rows.empty:
        return rows
    counts = rows[["holders_a", "neurons_a", "holders_b", "neurons_b"]].to_numpy().T
    low, high, p_values = compare_shares(*counts)
    is_tested = _is_spelled_alike(database, found)[rows.theme_id]
    return rows.assign(
        source_run_id_a=a.run.run_id,
        source_run_id_b=b.run.run_id,
        difference_low=low,
        difference_high=high,
        p_value=np.where(is_tested, p_values, np.nan),
        q_value=np.where(is_tested, q_values(p_values, p_values[is_tested]), np.nan),
    )


def _holders(found: ThemeMap, source: Source, other: Source) -> pd.DataFrame:
    """By theme, side and depth: how many neurons there are, and how many hold the theme."""
    layers = shared_layers(source, other)
    depths: dict[str, list[int]] = {"all": layers} if layers else {}
    for layer in layers:
        depths.setdefault(THIRDS[int(3 * (layer + 0.5) / source.model.layers)], []).append(layer)
    members = found.members_of(source).drop_duplicates(["side", "layer", "neuron", "theme_id"])
    rows = [
        (theme_id, side, depth, holders, sum(len(source.coverage[layer]) for layer in own))
        for depth, own in depths.items()
        for side in SIDES
        for held in [members.theme_id[(members.side == side) & members.layer.isin(own)]]
        for theme_id, holders in enumerate(np.bincount(held, minlength=found.theme_count))
    ]
    return pd.DataFrame(rows, columns=[*KEYS, "holders", "neurons"])


def _is_spelled_alike(database: Database, found: ThemeMap) -> np.ndarray:
    counts, words = found.themes.word_counts, pd.Index(found.words)
    a, b = (counts @ words.isin(whole_words(database, source)) for source in found.sources)
    return np.abs(a - b) <= WIDEST_TOKENISER_GAP * counts.sum(axis=1)
