"""The end of a mining run: what can be said of a topic only once all the others are known."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from topicscope.ingest.engine.stages import Job
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.pools.null_distribution import NullDistribution, draw_null_distribution
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.solve.repetition import count_near_copies, find_stop_topics
from topicscope.solve.significance import p_values, q_values, rank_test
from topicscope.warehouse.database import Database
from topicscope.warehouse.neurons import FIRES, POLARITIES, RANDOM, TOPICS_PER_POOL
from topicscope.warehouse.tables import evidence
from topicscope.warehouse.tables import pools as stored
from topicscope.warehouse.tables.runs import Run

# Among fewer topics, being in 2.5% of them does not make a word frequent.
MIN_TOPICS_FOR_STOP_RULE = 1_000


def store_statistics(job: Job, run: Run, plan: MiningPlan) -> None:
    """Store stop-topic flags, repetition within layers, p-values and the tests against chance."""
    pools = stored.read_pools(job.database, run).to_pandas().set_index("pool_id")
    nulls = (
        draw_null_distribution(job, run, plan, pools)
        if (pools.path == RANDOM).any()
        else NullDistribution()
    )
    with timed("statistics"):
        with ThreadPoolExecutor(job.executor.workers) as threads:
            of_path = partial(_repetition, run=run, plan=plan, pools=pools)
            topics = pd.concat(threads.map(of_path, pools.path.unique()), ignore_index=True)
        pools = pools.join(_kept_topics(topics)).fillna({"kept_topics": 0})
        _add_significance(pools, topics, nulls)
        topics = _with_support(job.database, run, plan, pools, topics)
        statistics = {
            "topic_marks": topics.drop(columns=["pool_id", "npmi"]),
            "pool_marks": pools.reset_index().filter(regex="pool_id|kept_|_value|null_draws"),
            "chance_tests": pd.DataFrame(_chance_tests(pools)),
        }
        tables = {
            name: pa.Table.from_pandas(rows, preserve_index=False)
            for name, rows in statistics.items()
            if len(rows)
        }
        with job.database.write() as connection:
            stored.replace_statistics(connection, run, tables)


def _repetition(path: str, run: Run, plan: MiningPlan, pools: pd.DataFrame) -> pd.DataFrame:
    settings = plan.settings
    table, words = plan.read_topics(run, path)
    topics = table.to_pandas()

    is_stop_topic = pd.array([None] * len(topics), "boolean")
    for rows in topics.groupby("polarity").indices.values():
        if len(rows) >= MIN_TOPICS_FOR_STOP_RULE:
            is_stop_topic[rows] = find_stop_topics(
                words[rows], settings.frequent_word_share, settings.max_frequent_words
            )

    # A pool's topics share no word, so each near copy is in another neuron's pool.
    layer_share = np.full(len(topics), np.nan)
    others = pools[pools.path == path].groupby(["polarity", "layer"]).size() - 1
    for place, rows in topics.groupby(["polarity", "layer"]).indices.items():
        if others[place] and path != RANDOM:
            layer_share[rows] = count_near_copies(words[rows]) / others[place]

    return topics[["topic_id", "npmi"]].assign(
        pool_id=topics.topic_id // TOPICS_PER_POOL,
        is_stop_topic=is_stop_topic,
        layer_share=layer_share,
    )


def _kept_topics(topics: pd.DataFrame) -> pd.DataFrame:
    kept = topics[~topics.is_stop_topic.fillna(False)].groupby("pool_id").npmi
    return kept.agg(kept_topics="size", kept_top1_npmi="max", kept_mean_npmi="mean")


def _add_significance(pools: pd.DataFrame, topics: pd.DataFrame, nulls: NullDistribution) -> None:
    """Add p- and q-values. Random pools get p-values, to check the null, but are no discoveries."""
    pools["p_value"], pools["null_draws"] = nulls.p_values(pools, pools.top1_npmi.to_numpy())
    is_tested = (pools.path != RANDOM) & pools.p_value.notna()
    tested = pools.p_value[is_tested].to_numpy()
    pools["q_value"] = pd.Series(q_values(tested, tested), pools.index[is_tested])
    if nulls:
        own_pools = pools.loc[topics.pool_id, ["polarity", "word_count"]]
        topics["p_value"], _ = nulls.p_values(own_pools, topics.npmi.to_numpy())
        topics["q_value"] = q_values(topics.p_value.to_numpy(), tested)


def _with_support(
    database: Database, run: Run, plan: MiningPlan, pools: pd.DataFrame, topics: pd.DataFrame
) -> pd.DataFrame:
    """Add each measured topic's strength, and its p- and q-value.

    Every p-value allows for its pool's other topics, so a pool is one test, that of its best topic.
    The false-discovery rate is over the pools of one path, layer and polarity.
    """
    measured = evidence.read_evidence(database, run).to_pandas()
    if not len(measured):
        return topics
    measured["pool_id"] = measured.topic_id // TOPICS_PER_POOL
    measured = measured.join(pools[["path", "layer", "polarity"]], on="pool_id")
    draws = evidence.read_direction_draws(database, run).to_pandas()
    limit = plan.settings.set_size_limit
    for polarity in POLARITIES:  # The two sides share their draws if they are solved alike.
        null = draws.strength[draws.polarity.map(limit) == limit(polarity)].to_numpy()
        rows = (measured.path != FIRES) & (measured.polarity == polarity)
        measured.loc[rows, "p_value"] = p_values(measured.strength[rows].to_numpy(), null)
    sizes = pools.groupby(["path", "layer", "polarity"]).size()
    for family, rows in measured.groupby(["path", "layer", "polarity"]):
        best = rows.groupby("pool_id").p_value.min().to_numpy()
        tested = np.append(best, np.ones(sizes[family] - len(best)))
        measured.loc[rows.index, "q_value"] = q_values(rows.p_value.to_numpy(), tested)
    found = measured.set_index("topic_id")[["strength", "p_value", "q_value"]]
    return topics.join(
        found.rename(columns=lambda name: f"strength_{name}" if "_" in name else name),
        on="topic_id",
    )


def _chance_tests(pools: pd.DataFrame) -> Iterator[dict[str, object]]:
    chance = pools[pools.path == RANDOM]
    for measure, column in (("word_sets", "word_set_count"), ("top1_npmi", "kept_top1_npmi")):
        baseline = np.sort(chance[column].dropna())
        if not len(baseline):
            continue
        mined = pools[pools.path != RANDOM].dropna(subset=column)
        for keys in (["path", "polarity"], ["path", "polarity", "layer"]):
            for place, sample in mined.groupby(keys)[column]:
                yield {
                    "layer": None,
                    **dict(zip(keys, place, strict=True)),
                    "measure": measure,
                    "pools": len(sample),
                    "random_pools": len(baseline),
                    **rank_test(sample.to_numpy(), baseline)._asdict(),
                }
