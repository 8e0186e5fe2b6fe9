"""The methods that write to the warehouse. Each imports its job when it is called."""

from typing import TYPE_CHECKING

from topicscope.api.base import Methods, takes
from topicscope.ingest.attention.settings import AttentionSettings, FinetuneSettings
from topicscope.ingest.corpora.settings import AddSettings, ImportSettings
from topicscope.ingest.explain.settings import ExplainSettings
from topicscope.ingest.mining.settings import MineSettings
from topicscope.ingest.themes.settings import CompareSettings, ThemeSettings
from topicscope.ingest.topic_sets.settings import BaselineSettings, ScoreSettings
from topicscope.ingest.verify.settings import VerifySettings
from topicscope.ingest.zstm.settings import ZstmSettings
from topicscope.warehouse.database import Database

if TYPE_CHECKING:
    import pyarrow as pa


class JobMethods(Methods):
    @takes(AddSettings)
    def add_corpus(self, settings: AddSettings) -> "pa.Table":
        """Read documents and count their words and pairs. Returns the new rows of `corpora`.

        `sources` is a file, folder, glob or hf:// path, or a list of them; a data frame or an
        Arrow table; or any iterable of texts, of token lists or of dicts. A list of strings is
        taken for paths only if every one is a file or looks like a path.
        """
        from topicscope.ingest.corpora.add_corpus import add_corpus

        return self._run(add_corpus, settings)

    @takes(ImportSettings)
    def import_corpus(self, settings: ImportSettings) -> "pa.Table":
        """Load count graphs in the format of Lim and Lauw. Returns the new row of `corpora`."""
        from topicscope.ingest.corpora.import_corpus import import_corpus

        return self._run(import_corpus, settings)

    @takes(ExplainSettings)
    def explain(self, settings: ExplainSettings) -> "pa.Table":
        """Find what each MLP neuron fires on and what it writes, and test both.

        Fills `neurons`, `neuron_patterns`, `neuron_contexts`, `neuron_topics` and `themes`.
        Returns the run's rows of `explanation_summary`, one for each layer.
        """
        from topicscope.ingest.engine.executors import open_executor
        from topicscope.ingest.explain.job import explain
        from topicscope.ingest.themes.job import themes_after_explain

        summary = self._run(explain, settings)
        [first] = summary[:1].to_pylist()
        with open_executor(settings.workers) as executor:
            database = Database(self.path, for_job=True)
            themes_after_explain(database, first["model"], first["run"], executor)
        return summary

    @takes(ThemeSettings)
    def themes(self, settings: ThemeSettings) -> "pa.Table":
        """Group an explained model's supported topics into themes. Returns its rows of `themes`."""
        from topicscope.ingest.themes.job import themes

        return self._run(themes, settings)

    @takes(CompareSettings)
    def compare(self, settings: CompareSettings) -> "pa.Table":
        """Place two explained models in one set of themes, and match their neurons and layers.

        Fills `neuron_counterparts` and `layer_counterparts`. Returns rows of `theme_differences`.
        """
        from topicscope.ingest.themes.job import compare

        return self._run(compare, settings)

    @takes(MineSettings)
    def mine(self, settings: MineSettings) -> "pa.Table":
        """Split a model's neurons into topics. Returns the run's rows of `path_summary`.

        `directions` is a file, a SAELens folder or a matrix, mined in place of the neurons.
        """
        from topicscope.ingest.mining.job import mine

        return self._run(mine, settings)

    @takes(ZstmSettings)
    def zstm(self, settings: ZstmSettings) -> "pa.Table":
        """Find a corpus's topics in a model's neurons, with no training. Returns rows of `topics`.

        There is one topic set for each of the paths lo-c and lo-i. They name the corpus's
        subjects, but sort its documents poorly. For that, use `baseline("kmeans", ...)`.
        """
        from topicscope.ingest.zstm.job import zstm

        return self._run(zstm, settings)

    @takes(VerifySettings)
    def verify(self, settings: VerifySettings) -> "pa.Table":
        """Add and remove mined MLP neurons on a corpus's text, and measure their topics' words.

        Fills `topic_effects` and `neuron_contexts`. Returns the run's rows of `effect_summary`.
        """
        from topicscope.ingest.verify.job import verify

        return self._run(verify, settings)

    @takes(BaselineSettings)
    def baseline(self, settings: BaselineSettings) -> "pa.Table":
        """Fit a topic model for each k and seed.

        Returns the sets' rows of `topic_set_summary`, scored against the corpus.
        """
        from topicscope.ingest.topic_sets.baseline import baseline

        return self._run(baseline, settings)

    @takes(ScoreSettings)
    def score(self, settings: ScoreSettings) -> "pa.Table":
        """Store topics from a file, a list of word lists, a dict or a data frame, and score them.

        It takes what gensim's print_topics and show_topics return, and BERTopic's get_topics and
        get_topic_info. Returns a row for each topic; the columns set_* hold the set's figures.
        """
        from topicscope.ingest.topic_sets.score import score

        return self._run(score, settings)

    @takes(AttentionSettings)
    def attention(self, settings: AttentionSettings) -> "pa.Table":
        """Cluster words by an encoder's attention, for each layer and each k.

        Returns a row for each topic set, the controls included, with its c_v and NPMI.
        """
        from topicscope.ingest.attention.job import attention

        return self._run(attention, settings)

    @takes(FinetuneSettings)
    def finetune(self, settings: FinetuneSettings) -> "pa.Table":
        """Train an encoder on the corpus's labels, and write its best epoch to the folder `out`.

        Returns one row, with its accuracy beside the majority class's, on documents that neither
        trained it nor chose the epoch.
        """
        from topicscope.ingest.attention.finetune import finetune

        return self._run(finetune, settings)
