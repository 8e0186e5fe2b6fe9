import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicscope.solve.word_pools import (
    build_lexicon,
    random_token_pools,
    random_word_pools,
    recover_words,
)


@given(seed=st.integers(0, 10**6), limit=st.sampled_from([None, 2, 20, 60]), step=st.integers(1, 9))
def test_a_word_is_recovered_when_all_its_tokens_are_in_the_pool(seed, limit, step):
    generator = np.random.default_rng(seed)
    words = generator.integers(0, 200, 300).tolist()
    spellings = [generator.integers(0, 40, generator.integers(1, 4)).tolist() for _ in words]
    token_pools = random_token_pools(generator, 3, 30, 40)
    pools = recover_words(build_lexicon(words, spellings, 40), token_pools, limit, step)

    def recovered(tokens):
        return sorted({w for w, s in zip(words, spellings, strict=True) if set(s) <= set(tokens)})

    for index, tokens in enumerate(token_pools.tolist()):
        while limit and len(recovered(tokens)) >= limit:
            tokens = tokens[:-step]
        assert pools.words[pools.offsets[index] : pools.offsets[index + 1]].tolist() == recovered(
            tokens
        )
        assert pools.tokens_used[index] == len(tokens)


def test_random_pools_are_uniform_and_repeat_no_token():
    pools = random_token_pools(np.random.default_rng(0), 4000, 10, 50)
    assert all(len(set(pool)) == 10 for pool in pools.tolist())
    assert np.bincount(pools.ravel()) == pytest.approx(np.full(50, 800), abs=100)


def test_null_pools_have_the_asked_number_of_words():
    lexicon = build_lexicon(range(50), [[token] for token in range(0, 500, 10)], 500)
    assert set(np.diff(random_word_pools(np.random.default_rng(0), 100, lexicon, 12).offsets)) == {
        12
    }
