"""How well documents are sorted: kmeans beside BERTopic, `assign`, and lists of words.

python -m benchmarks.results_documents DATA [-w WAREHOUSE] [--steps STEP...] [--seeds N]

DATA holds 20newsgroups.parquet, imdb.parquet and octis/. A repeat embeds no corpus again.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import normalized_mutual_info_score as nmi

from benchmarks.harness import print_table
from topicscope import Warehouse
from topicscope.solve.assigners import unit_rows
from topicscope.warehouse.names import STARTER

STEPS = ("bertopic", "assign", "strangers", "words")
COMPARED = ["kmeans", "bertopic"]
OCTIS = {"bbc-news": "BBC_News", "m10": "M10"}
POSTS, NEW_POSTS, K = 1_500, 500, 20
GROUPS = (
    *("sci.space", "rec.sport.hockey", "comp.graphics"),
    *("sci.med", "talk.politics.mideast", "rec.autos"),
)
REVIEWS = 300
EMBEDDED = {"embedding_model": "sentence-transformers/all-MiniLM-L6-v2"}


def read_posts(data: Path) -> pa.Table:
    posts = pq.read_table(data / "20newsgroups.parquet", columns=["id", "label", "text"])
    return posts.take(np.random.default_rng(0).permutation(len(posts))[: POSTS + NEW_POSTS])


def add_corpora(warehouse: Warehouse, data: Path) -> None:
    known = warehouse.sql("from corpora")["corpus"].to_pylist() if warehouse.path.exists() else []
    if "posts" not in known:
        warehouse.add_corpus("posts", read_posts(data)[:POSTS], clean="email,urls")
    for corpus in OCTIS.keys() - known:
        warehouse.add_corpus(corpus, [data / "octis" / OCTIS[corpus]])


def fit(warehouse: Warehouse, method: str, corpus: str, **options: object) -> list[dict]:
    embedded = EMBEDDED if method in ("kmeans", "bertopic") else {}
    options = {"k": K, "all_splits": True, **embedded, **options}
    return warehouse.baseline(method, corpus, **options).to_pylist()


def compare(warehouse: Warehouse, corpora: list[str], methods: list[str], seeds: int) -> None:
    rows = []
    for corpus in corpora:
        for method in methods:
            # This embeds the corpus, and has UMAP compile, so that neither is timed.
            fit(warehouse, method, corpus, epochs=11)
            started = time.process_time()
            sets = fit(warehouse, method, corpus, seeds=seeds)
            seconds = (time.process_time() - started) / seeds
            figures = np.mean([measure(warehouse, each) for each in sets], axis=0)
            rows.append(
                [corpus, method, *(f"{figure:.3f}" for figure in figures), f"{seconds:.1f}"]
            )
            warehouse.remove_run(sets[0]["run"])  # So that it is timed the next time too.
    scores = ["NMI", "outliers placed", "NPMI", "on Wikipedia", "Uniqueness", "Stability"]
    print_table(["Corpus", "Method", "Topics", "Outliers", *scores, "CPU s"], rows)


def measure(warehouse: Warehouse, row: dict) -> list[float]:
    documents = warehouse.sql(
        """
        select topic_id, label, vector
        from document_main_topics
        inner join stored.documents using (document_id)
        inner join stored.corpora using (corpus_id)
        inner join stored.document_embeddings using (corpus_id, position)
        where topic_set = ? and corpus = ? and is_whole = ?
        """,
        [row["topic_set"], row["corpus"], row["method"] == "kmeans"],
    ).to_pandas()
    topics, vectors = documents.topic_id.to_numpy(), np.stack(documents.vector)
    ids = np.unique(topics[topics >= 0])
    centres = unit_rows(np.array([vectors[topics == topic].mean(axis=0) for topic in ids]))
    placed = np.where(topics >= 0, topics, ids[(vectors @ centres.T).argmax(axis=1)])
    elsewhere = "select npmi from topic_set_summary where topic_set = ? and corpus = ?"
    return [
        *(row["topics"], np.mean(topics < 0), row["label_nmi"], nmi(documents.label, placed)),
        *(row["npmi"], warehouse.sql(elsewhere, [row["topic_set"], STARTER])[0][0].as_py()),
        *(row["uniqueness"], row["stability"] or np.nan),
    ]


def assign(warehouse: Warehouse, data: Path, methods: list[str]) -> None:
    """Each topic predicts the commonest label among its own posts."""
    posts = read_posts(data)
    labels = dict(zip(map(str, posts["id"].to_pylist()), posts["label"].to_pylist(), strict=True))
    rows = []
    for method in methods:
        name = fit(warehouse, method, "posts")[0]["topic_set"]
        old, again, new = (
            warehouse.assign(name, sources, top=1, outlier_share=0)
            .to_pandas()
            .fillna({"topic_id": -1})
            for sources in (None, posts[:NEW_POSTS], posts[POSTS:])
        )
        for each in (old, new):
            each["label"] = each.document_id.map(labels)
        predicted = old.groupby("topic_id").label.agg(lambda found: found.mode()[0])
        # NMI is higher on fewer documents, so as many old posts are taken as new ones.
        old = old[:NEW_POSTS]
        figures = [
            np.mean(old.topic_id == again.topic_id),
            *(nmi(each.label, each.topic_id) for each in (old, new)),
            *(np.mean(each.topic_id.map(predicted) == each.label) for each in (old, new)),
        ]
        rows.append([method, *(f"{figure:.3f}" for figure in figures)])
    print_table(["Method", "Same topic again", "NMI, old", "new", "Label right, old", "new"], rows)


def strangers(warehouse: Warehouse, data: Path, methods: list[str]) -> None:
    """The share that get no topic under sets of six newsgroups."""
    posts, is_chosen = read_posts(data), pc.field("label").isin(GROUPS)
    warehouse.add_corpus("six", posts[:POSTS].filter(is_chosen), clean="email,urls")
    reviews = pq.read_table(data / "imdb.parquet", columns=["text"])
    reviews = reviews.take(np.random.default_rng(0).permutation(len(reviews))[:REVIEWS])
    sources = [posts[POSTS:].filter(is_chosen), posts[POSTS:].filter(~is_chosen), reviews]
    rows = []
    for method in methods:
        name = fit(warehouse, method, "six", k=len(GROUPS))[0]["topic_set"]
        topics = (warehouse.assign(name, each, top=1)["topic_id"] for each in sources)
        rows.append([method, *(f"{ids.null_count / len(ids):.0%} of {len(ids)}" for ids in topics)])
    print_table(["Method", "Same groups", "Other groups", "Film reviews"], rows)


def word_lists(warehouse: Warehouse, token_budget: int) -> None:
    zstm = warehouse.zstm("gpt2", "posts", K, token_budget=token_budget).to_pandas()
    lists = {name: list(map(list, topics.words)) for name, topics in zstm.groupby("topic_set")}
    nmf = fit(warehouse, "nmf", "posts")[0]["topic_set"]
    listed = "select words[:10] from topics where topic_set = ? order by topic_id"
    lists["nmf"] = warehouse.sql(listed, [nmf])[0].to_pylist()
    common = """
        select word from word_counts where corpus = 'posts' and window_size = 10
        order by word_count desc, word limit 3000
    """
    words = warehouse.sql(common)[0].to_pylist()
    for seed in range(3):
        drawn = np.random.default_rng(seed).choice(words, (K, 10), replace=False)
        lists[f"random-{seed}"] = drawn.tolist()
    rows = []
    for name, topics in lists.items():
        warehouse.score(topics, "posts", f"words-of-{name}", replace=True)
        found = warehouse.sql(WORD_LISTS, {"set": f"words-of-{name}"}).to_pandas()
        listing = found.dropna(subset="by_share")
        figures = [
            nmi(found.label, found.topic_id),
            nmi(listing.label, listing.by_share),
            np.mean(listing.topic_id == listing.by_share),
            found.is_tied.mean(),
        ]
        rows.append([name, *(f"{figure:.3f}" for figure in figures)])
    print_table(["Words", "NMI, fitted", "NMI, word shares", "Same topic", "Ties, fitted"], rows)


WORD_LISTS = """
    select label, topic_id, by_share, is_tied
    from (
        select
            document_id,
            arg_min(topic_id, (-weight, topic_id)) as topic_id,
            coalesce(max(weight, 2)[1] = max(weight, 2)[2], false) as is_tied
        from document_topics where topic_set = $set group by all
    )
    left join (
        select document_id, arg_min(topic_id, (-share, topic_id)) as by_share
        from document_word_shares where topic_set = $set group by all
    ) using (document_id)
    inner join documents using (document_id)
    where corpus = 'posts'
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("-w", "--warehouse", default="documents.duckdb", help="for nothing else")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--corpora", nargs="+", default=["posts", *OCTIS], help="for bertopic")
    parser.add_argument("--methods", nargs="+", help="for all steps but words")
    parser.add_argument("--token-budget", type=int, default=300_000, help="of zstm, for words")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warehouse = Warehouse(options.warehouse)
    add_corpora(warehouse, options.data)
    if "bertopic" in options.steps:
        compare(warehouse, options.corpora, options.methods or COMPARED, options.seeds)
    if "assign" in options.steps:
        assign(warehouse, options.data, options.methods or ["kmeans", "nmf"])
    if "strangers" in options.steps:
        strangers(warehouse, options.data, options.methods or ["kmeans", "nmf"])
    if "words" in options.steps:
        word_lists(warehouse, options.token_budget)


if __name__ == "__main__":
    main()
