"""`Warehouse.activations` and `show --text`, against plain transformers and the plain rules."""

import lzma

import duckdb
import numpy as np
import pytest
import transformers

from tests import planting, released
from tests.ingest.explain.test_explain import TOKENIZER, plain_activations
from tests.plain import longest_match, predict_plainly
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.probes import activations
from topicscope.solve.concepts import Text

TEXTS = ["owl hawk (owl) port", " ship"]


def test_rows_equal_plain_transformers_and_the_stored_sum(explained, tiny_gpt2, monkeypatch):
    monkeypatch.setattr(activations, "BATCH_TOKENS", 4)
    planting.make_gated(explained)
    rows = explained.activations("tiny", "2.3,0.10", TEXTS).to_pandas()
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_gpt2)
    passages = [TOKENIZER.encode(text).ids for text in TEXTS]
    concepts = explained.sql("from concepts order by concept_id").to_pylist()
    groups = rows.groupby(["layer", "neuron", "polarity"])
    assert set(groups.groups) == {
        (*at, sign) for at in ((2, 3), (0, 10)) for sign in ("pos", "neg")
    }
    for (layer, neuron, polarity), own in groups:
        assert own.groupby("text_id").token.agg("".join).tolist() == TEXTS
        assert own.groupby("text_id").token_id.agg(list).tolist() == passages
        real = np.concatenate([plain_activations(model, layer, each) for each in passages])[
            :, neuron
        ]
        assert own.activation.to_numpy() == pytest.approx(real, abs=1e-4)
        sign, baseline = (1, "baseline") if polarity == "pos" else (-1, "neg_baseline")
        assert own.firing.to_numpy() == pytest.approx((sign * real).clip(0), abs=1e-4)
        if polarity == "pos":
            [shown] = explained.show("tiny", f"{layer}.{neuron}").to_pylist()
            query = "from neuron_patterns where (layer, neuron, polarity) = (?, ?, 'pos')"
            patterns = explained.sql(query, [int(layer), int(neuron)]).to_pylist()
            for column, weight, start in (
                ("predicted", "weight", baseline),
                ("label_predicted", "label_weight", "label_baseline"),
            ):
                weights = {each["concept_id"]: each[weight] or 0 for each in patterns}
                expected = predict_plainly(concepts, weights, shown[start], passages)
                assert own[column].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_show_prints_a_line_for_each_token(explained, cli):
    rows = explained.activations("tiny", "1.10", TEXTS[0]).to_pylist()
    assert cli("show", "tiny", "1.10", "--text", TEXTS[0], "--format", "json").json() == rows
    out = cli("show", "tiny", "1.10", "--text", TEXTS[0]).out
    assert "(score " in " ".join(out.split()) and "predicted" in out
    assert all(f"{row['activation']:.2f}" in out for row in rows)
    assert "LAYER.NEURON" in cli("show", "tiny", "hi-i", 1, 10, "--text", "owl").err


@pytest.mark.parametrize(
    ("neurons", "texts", "message"),
    [
        ("1.999", "owl", "No run has explained neuron 1.999"),
        (1.5, "owl", "LAYER.NEURON"),
        ("1.1", [], "Give a text"),
        ("1.1", ["owl", " "], "empty"),
        ("1.1", "owl " * 5_000, "has room for"),
    ],
)
def test_bad_input_is_refused(explained_once, neurons, texts, message):
    with pytest.raises(TopicscopeError, match=message):
        explained_once.activations("tiny", neurons, texts)


def test_with_the_dictionary_withheld_nothing_is_predicted(explained):
    for table in ("concepts", "neuron_patterns"):
        planting.edit(explained, f"delete from stored.{table}")
    rows = explained.activations("tiny", "1.1", "owl hawk")
    assert rows["predicted"].null_count == len(rows) and not rows["activation"].null_count


def test_patterns_of_format_11_predict_as_they_did(tmp_path):
    path = tmp_path / "old.duckdb"
    path.write_bytes(lzma.decompress((released.FOLDER / "format-11.xz").read_bytes()))
    old = {(1,): 1.0, (2, 1): 3.0, (3, 2, 1): 0.5, (4, 4, 1): 2.0, (5, 6): 4.0, (4, 5, 6): 1.0}
    with duckdb.connect(path) as connection:
        run_id, model = connection.execute("""
            select run_id, model from stored.runs inner join stored.models using (model_id)
            where kind = 'explain'
        """).fetchone()
        connection.execute("delete from stored.neuron_patterns where neuron = 0")
        connection.executemany(
            "insert into stored.neuron_patterns values (?, 0, 0, 'pos', ?, ?, 'x', ?, 0.1)",
            [[run_id, rank, list(ids), old[ids]] for rank, ids in enumerate(old, 1)],
        )
    passages = np.random.default_rng(0).integers(1, 7, (200, 10)).tolist()
    predictor = activations.Predictor(Warehouse(path)._database, model, [(0, 0)], None)
    predicted, by_label = predictor(Text.of(passages))
    assert predicted[0] == pytest.approx(longest_match(old, passages))
    assert np.isnan(by_label).all()
