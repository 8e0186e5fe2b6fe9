"""The Attention page, and the sets that it compares with."""

import sys
from types import SimpleNamespace

import pytest
from sklearn.decomposition import PCA

from tests.dashboards.conftest import parameters


def test_attention_shows_its_controls_and_weighs_a_sentence(visit, filled):
    page = visit(filled, "attention", k=6, layer=0, text="owls hunt rain")
    assert all(name in page.text for name in ("Uniform attention", "Random words", "LDA"))
    assert "topicscope baseline nmf --corpus themes -k 6" in page.text
    expected = filled.word_weights(filled.path.with_name("encoder"), "owls hunt rain", layer=0)
    for row in expected.to_pylist():
        assert f"{row['word']}{row['attention']:.3f}" in page.text


def test_the_latest_lda_set_is_taken_and_named(visit, copied):
    [latest] = copied.baseline("lda", "themes", k=6, epochs=1)["topic_set"].to_pylist()
    text = visit(copied, "attention", k=6, text="owl").text
    assert f"LDA ({latest})" in text and f"LDA is the set {latest}." in text


@pytest.mark.slow
def test_plain_and_fine_tuned_are_each_drawn_with_their_own_controls(visit, tuned):
    page = visit(tuned, "attention", run="before", k=3)
    assert page.app.selectbox(key="control-other").value == "after"
    assert "after (fine-tuned), K = 4" in page.text
    chart = page.app.get("vega_lite_chart")[0].proto.SerializeToString()
    query = """
        from topic_set_summary
        where k > 2 and method in ('attention-context', 'attention-uniform', 'random')
        order by run desc, method
    """
    sets = tuned.sql(query).to_pylist()
    assert len(sets) == 6 and all(each["topic_set"].encode() in chart for each in sets)
    for name, own in (("3before", sets[:3]), ("4after (fine-tuned)", sets[3:])):
        cells = "".join(f"{each['npmi']:.3f}{each['c_v']:.3f}" for each in own)
        assert f"K = {name}{cells}" in page.text

    page.app.selectbox(key="control-method").set_value("attention-position").run()
    assert page.app.selectbox(key="control-k").value == 3


@pytest.mark.slow
def test_real_bertopic_output_opens(visit, copied, filled, monkeypatch):
    # UMAP compiles for a minute in every process, so PCA stands in for it.
    stand_in = SimpleNamespace(UMAP=lambda n_components, **_: PCA(n_components))
    monkeypatch.setitem(sys.modules, "umap", stand_in)
    pytest.importorskip("bertopic")
    encoder = str(filled.path.with_name("encoder"))
    [name] = copied.baseline("bertopic", "themes", k=6, embedding_model=encoder)["topic_set"]
    topics = copied.sql("from topics where topic_set = ?", [name.as_py()]).to_pylist()
    page = visit(copied, "sets", view="topics", set=name)
    shown = {parameters(link).get("topic") for link in page.links() if link.startswith("/sets")}
    assert shown >= {str(topic["topic_id"]) for topic in topics}
    assert "document " in page.text
    assert "Words in common" in visit(copied, "sets", view="overlap", set=name).text
