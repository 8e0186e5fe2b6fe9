import numpy as np
import pytest
from scipy import stats

from tests.plain import predict_plainly
from topicscope.solve import patterns as solver
from topicscope.solve.concepts import Concept, Dictionary, Text
from topicscope.solve.peaks import STRONGEST, Peaks
from topicscope.solve.token_means import estimate_means
from topicscope.solve.word_lifts import frequency_bands, topic_lifts

CONCEPTS = [
    *(Concept("token", str(token), [token]) for token in range(40)),
    Concept("class", "low", range(5)),
    Concept("phrase", "1 2", [1, 2]),
    Concept("position", "early", low=0, high=3),
    Concept("after", "after low", (), [40], 1, 1),
]
PASSAGES = np.random.default_rng(0).integers(40, size=(200, 20)).tolist()
TEXT = Text.of(PASSAGES)


def fit(*columns):
    """(the fit of neurons with these activations, the concepts that hold)."""
    values, holding = np.float32(columns).T.copy(), Dictionary(CONCEPTS).holding(TEXT)
    holds = holding.at(np.arange(len(values))).tocsc()
    sums = np.zeros((len(CONCEPTS), len(columns)), np.float32)
    solver.add_sums(sums, holds, values)
    peaks = Peaks.empty(len(columns), 1, 1)
    peaks.add(values, TEXT.starts, with_weaker=False)
    given = sums, values.mean(axis=0), values.var(axis=0), holding.at(peaks.places.ravel())
    return solver.fit_patterns(solver.count_overlaps(holding, TEXT), *given, peaks.heights), holds


def listed(patterns, neuron):
    pairs = zip(patterns.concepts[neuron].tolist(), patterns.weights[neuron], strict=True)
    return {concept: weight for concept, weight in pairs if weight}


def test_planted_patterns_come_first_and_a_label_names_those_that_raise_the_neuron():
    planted, plain = {40: 2.0, 7: 3.0, 42: 1.0, 43: -0.5}, [each._asdict() for each in CONCEPTS]
    activations = predict_plainly(plain, planted, 0.5, PASSAGES)
    found, holds = fit(activations, 0 * activations)
    own = listed(found.patterns, 0)
    assert {key: own[key] for key in list(own)[:4]} == pytest.approx(planted, rel=0.06)
    assert found.shares[0, :4].sum() > 0.99
    assert listed(found.label, 0).keys() == {40, 7, 42}
    assert listed(found.patterns, 1) == listed(found.label, 1) == {}
    for patterns in (found.patterns, found.label):
        expected = predict_plainly(plain, listed(patterns, 0), patterns.baselines[0], PASSAGES)
        assert solver.predict(patterns, holds)[0] == pytest.approx(expected, abs=1e-5)


def test_the_fit_equals_trying_every_concept_by_ridge_regression(monkeypatch):
    monkeypatch.setattr(solver, "NEGATIVE_DISCOUNT", 1.0)
    monkeypatch.setattr(solver, "OVERLAP_ROWS", 16)
    monkeypatch.setattr(solver, "_choose", solver._choose.py_func)
    generator = np.random.default_rng(1)
    holds = Dictionary(CONCEPTS).holding(TEXT).at(np.arange(4_000)).toarray().astype(float)
    values = holds @ generator.exponential(size=len(CONCEPTS)) ** 2 + generator.random(4_000)
    passages = holds.reshape(200, 20, -1).any(axis=1).sum(axis=0)
    ridges = solver.RIDGE * holds.sum(axis=0) / passages
    centred = holds - holds.mean(axis=0)

    def regress(chosen):
        own = centred[:, chosen]
        weights = np.linalg.solve(own.T @ own + np.diag(ridges[chosen]), own.T @ values)
        return weights @ own.T @ values, weights

    found, chosen = listed(fit(values)[0].patterns, 0), []
    for _ in found:
        others = set(range(len(CONCEPTS))) - set(chosen)
        chosen.append(max(others, key=lambda other: regress([*chosen, other])[0]))
    assert len(found) > 10
    assert found == pytest.approx(dict(zip(chosen, regress(chosen)[1], strict=True)), abs=1e-3)


def test_peaks_kept_batch_by_batch_are_those_of_the_whole_text():
    values = np.random.default_rng(0).normal(size=(4_000, 3)).astype(np.float32) ** 3
    values[:, 2] = -1
    peaks = Peaks.empty(3, 2, 1)
    for first in range(0, 200, 50):
        rows = values[20 * first : 20 * (first + 50)]
        peaks.add(rows, TEXT.starts[first : first + 51], with_weaker=first == 150)
    neurons, slots = peaks.ranked()
    assert set(neurons) == {0, 1}
    for neuron in (0, 1):
        own, by_passage = slots[neurons == neuron], values[:, neuron].reshape(200, 20).max(axis=1)
        heights, places = peaks.heights[neuron, own], peaks.places[neuron, own]
        assert heights[:STRONGEST].tolist() == sorted(by_passage, reverse=True)[:STRONGEST]
        assert len(set(places // 20)) == len(own) > STRONGEST
        assert peaks.windows[neuron, own, 2].tolist() == values[places, neuron].tolist()
        assert np.isnan(peaks.windows[neuron, own, 1]).tolist() == (places % 20 == 0).tolist()


def test_a_token_that_the_text_lacks_is_judged_by_its_activation_alone():
    alone = np.array([0, 0, 0, 0, 0, 0, 1, 2, 3, 8], np.float32)[:, None]
    counts = np.arange(5, 14)
    means = estimate_means(alone[:9] / 2 * counts[:, None], counts, np.arange(9), alone)
    assert means == pytest.approx(alone / 2, abs=1e-5)


def test_a_topics_lift_is_over_words_of_its_own_frequency():
    # The common words fire at 1 to 3 and the rare at 0, so two common words at 3 lift it by 1.
    activations = np.array([[1, 1, 3, 3, 0, 0, 0, 0]], np.float32)
    bands = [np.arange(4), np.arange(4, 8)]
    lifts = topic_lifts(activations, bands, np.array([0, 0]), np.array([[2, 3], [4, 5]]))
    assert lifts.sizes.tolist() == [1, 0]
    assert lifts.p_values.tolist() == [1, 1]  # Twice 0.6, and twice 1.
    alone = topic_lifts(activations, bands, np.array([0]), np.array([[2, 3]]))
    assert alone.p_values == pytest.approx([stats.combine_pvalues([0.5, 0.5]).pvalue])


def test_the_best_of_several_topics_of_skewed_noise_passes_at_most_one_time_in_twenty():
    generator = np.random.default_rng(0)
    frequencies = generator.pareto(1, 1_000)
    activations = generator.lognormal(size=(2_000, 1_000)) ** 2 * frequencies.argsort().argsort()
    common = np.argsort(frequencies)[-200:]
    words = np.concatenate([generator.choice(common, (4, 10), False) for _ in activations])
    lifts = topic_lifts(activations, frequency_bands(frequencies), np.arange(8_000) // 4, words)
    assert 0.01 < (lifts.p_values.reshape(-1, 4).min(axis=1) < 0.05).mean() < 0.06
