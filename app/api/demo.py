"""A first warehouse in a few minutes, with something for every page of the dashboard."""

import logging
from typing import TYPE_CHECKING

from topicscope import demo, sql
from topicscope.api.base import takes
from topicscope.api.jobs import JobMethods
from topicscope.demo import DemoSettings

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger("topicscope")


class DemoMethods(JobMethods):
    @takes(DemoSettings)
    def demo(self, settings: DemoSettings) -> "pa.Table":
        """Explain GPT-2 on a small budget, and model a small corpus. Returns a few topics."""
        from gensim.test.utils import datapath

        shared = vars(settings)

        log.info("Step 1 of 5: what every MLP neuron of GPT-2 fires on and writes, and its themes.")
        run = self.explain(demo.DECODER, **demo.EXPLAINED, **shared)["run"][0].as_py()

        log.info("Step 2 of 5: the paper's topics for neurons %s of every layer.", demo.NEURONS)
        self.mine(demo.DECODER, neurons=demo.NEURONS, **shared)

        log.info("Step 3 of 5: topics of a small news corpus, from GPT-2 and from LDA and NMF.")
        self.add_corpus(demo.CORPUS, datapath(demo.CORPUS_FILE), workers=settings.workers)
        self.zstm(
            demo.DECODER, demo.CORPUS, demo.TOPICS, token_budget=demo.TOKENS, vote_share=4, **shared
        )
        for method in ("lda", "nmf"):
            self.baseline(method, demo.CORPUS, k=demo.TOPICS, **shared)

        log.info("Step 4 of 5: clusters of its words in DistilBERT's attention.")
        self.attention(
            demo.ENCODER,
            demo.CORPUS,
            k=[demo.TOPICS, 2 * demo.TOPICS],
            token_budget=3 * demo.TOKENS,
            **shared,
        )

        log.info("Step 5 of 5: whether the last layer's neurons use their topics on that corpus.")
        self.verify(
            demo.DECODER,
            demo.CORPUS,
            layers=demo.LAYER,
            neurons=demo.NEURONS,
            token_budget=demo.TOKENS,
            positions=32,
            **shared,
        )
        return self._database.table(sql.query("showcase"), {"run": run})
