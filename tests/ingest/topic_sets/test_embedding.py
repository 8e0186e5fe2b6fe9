"""Which model embeds a corpus, how much of each document it reads, and when vectors are reused."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from tests.scoring_fixtures import rows
from tests.tiny_models import THEMES, WORDS
from topicscope import TopicscopeError
from topicscope.ingest.topic_sets import baseline
from topicscope.ingest.topic_sets.embedding_models import model_for_language
from topicscope.ingest.topic_sets.settings import MULTILINGUAL_EMBEDDING_MODEL

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]

ENGLISH = ["the night train to the coast was late again", "hard_disk failure , 1999 !"]
GERMAN = ["der nachtzug zur küste hatte wieder verspätung"]


@pytest.mark.parametrize(
    ("texts", "language", "is_english"),
    [
        (ENGLISH, None, True),
        (ENGLISH * 20 + GERMAN, None, True),
        (ENGLISH * 2 + GERMAN, None, False),
        (["ночной поезд опять опоздал"], None, False),
        (ENGLISH, "de", False),
        (GERMAN, "en", True),
    ],
)
def test_the_default_model_reads_the_corpus(texts, language, is_english):
    counter = CountVectorizer(analyzer=str.split)
    counts, corpus = counter.fit_transform(texts), SimpleNamespace(name="a", language=language)
    chosen = model_for_language("english", corpus, counter.get_feature_names_out(), counts)
    assert chosen == ("english" if is_english else MULTILINGUAL_EMBEDDING_MODEL)


def test_a_language_that_no_default_reads_is_refused(counted):
    counted.add_corpus("sw", ["bundi huwinda usiku", "mvua ilinyesha jana"], language="sw")
    with pytest.raises(TopicscopeError, match=r"'sw'.*--embedding-model"):
        counted.baseline("kmeans", "sw", k=2)


def test_whole_documents_count_and_a_set_of_cut_ones_keeps_to_them(counted, embedder, monkeypatch):
    generator, themes = np.random.default_rng(0), list(THEMES.values())
    preamble = " ".join(WORDS[::2][:29] + WORDS[1::2][:29])
    documents = [
        {
            "text": f"{generator.choice(WORDS)} {preamble} {' '.join(generator.choice(words, 20))}",
            "label": words[0],
        }
        for words in themes[:3] * 12
    ]
    counted.add_corpus("long", documents)
    options = {"k": 3, "embedding_model": str(embedder)}
    with monkeypatch.context() as patch:  # As released, the run lacks the parameter.
        patch.setattr(baseline, "WHOLE_DOCUMENTS", "unread")
        [cut] = counted.baseline("kmeans", "long", **options).to_pylist()
    [whole] = counted.baseline("kmeans", "long", **options).to_pylist()
    assert cut["label_nmi"] < 0.3
    assert whole["label_nmi"] == pytest.approx(1)
    for name in (cut["topic_set"], whole["topic_set"]):
        stored, again = (counted.assign(name, each, top=1) for each in (None, documents))
        assert again["topic_id"] == stored["topic_id"]


@pytest.mark.parametrize(
    "change", [{"truncate_dim": 8}, {"default_prompt_name": "a", "prompts": {"a": "owl hawk " * 6}}]
)
def test_another_prompt_or_size_is_another_model(counted, embedder, tmp_path, change):
    from sentence_transformers import SentenceTransformer

    folder = shutil.copytree(embedder, tmp_path / "encoder")
    SentenceTransformer(str(folder), device="cpu").save(str(folder), create_model_card=False)
    config = folder / "config_sentence_transformers.json"
    options = {"k": 2, "embedding_model": str(folder)}
    counted.baseline("kmeans", "themes", name="a", **options)
    config.write_text(json.dumps(json.loads(config.read_text()) | {"prompts": {"unused": "owl"}}))
    assert counted.baseline("kmeans", "themes", **options)["run"].to_pylist() == ["a"]
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(TopicscopeError, match="other vectors"):
        counted.assign("a-k2-seed0", ["owl"])
    counted.baseline("kmeans", "themes", name="b", **options)
    assert rows(counted, "select count(*) from models") == [(2,)]
    assert len(counted.assign("b-k2-seed0", ["owl"], top=1)) == 1


@pytest.mark.parametrize("options", [{"k": "1-2000"}, {"k": "1000,2000", "seeds": 10}])
def test_days_of_fitting_are_refused_at_once(warehouse, options):
    with pytest.raises(TopicscopeError, match="one command fits at most"):
        warehouse.baseline("lda", "absent", **options)
    with pytest.raises(TopicscopeError, match="one command fits at most"):
        warehouse.attention("absent", "absent", k="1-100")
