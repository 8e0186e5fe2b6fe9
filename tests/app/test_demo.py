"""The demo on real GPT-2, cut down to a few neurons, and what can be asked afterwards."""

import contextlib
import io
import shlex

import pytest
from numba.extending import is_jitted

from topicscope import Warehouse, sql
from topicscope import demo as steps
from topicscope.cli import main
from topicscope.cli.demo import NEXT_COMMANDS
from topicscope.ingest.corpora import scoring, starter
from topicscope.solve import cliques, peaks, stars, tails, word_graph, word_pools
from topicscope.solve.precompile import precompile

pytestmark = pytest.mark.slow

TABLE_3 = "path = 'hi-c' and layer = 11 and neuron = 245 and polarity = 'pos'"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as out:
        patch.setattr(scoring, "require_corpus", starter.require_corpus)
        patch.setitem(vars(steps), "NEURONS", "240-247")
        patch.setitem(vars(steps), "TOKENS", 2_000)
        for name, value in {"layers": 0, "neurons": "0-1535", "token_budget": 1_000}.items():
            patch.setitem(steps.EXPLAINED, name, value)
        with pytest.raises(SystemExit, match="0"):
            main(["demo", "-w", str(folder / "demo.duckdb")])
    return Warehouse(folder / "demo.duckdb"), out.getvalue()


def test_it_opens_with_a_label_and_its_evidence(demo):
    warehouse, out = demo
    text = " ".join(out.split("\n\n")[0].split("\n", 1)[1].split())
    [row] = warehouse.show("gpt2", text.split()[0]).to_pylist()
    assert " ".join(row["label"].split()) in text and row["label_score"] > 0.5 and "[[" in text


def test_it_precompiles_for_the_types_that_explain_uses(demo):
    modules = [cliques, peaks, stars, tails, word_graph, word_pools]
    kernels = [each for module in modules for each in vars(module).values() if is_jitted(each)]
    before = [len(each.signatures) for each in kernels]
    precompile()
    assert [len(each.signatures) for each in kernels] == before and sum(before) > 10


def test_it_prints_a_clear_neuron_as_the_warehouse_has_it(demo):
    warehouse, out = demo
    _, heading, block, _ = out.split("\n\n")
    text = " ".join(block.split())
    [row] = warehouse.show("gpt2", text.split()[0]).to_pylist()
    assert "The model wrote the contexts" in heading and row["is_predicted"]
    assert " ".join(row["label"].split()) in text
    assert f"(score {row['label_score']:.2f})" in text
    context = row["contexts"][0]
    assert f"{context['activation']:.2f} " in text and f"[[{context['token'].strip()}]]" in text
    fired = next(t for t in row["topics"] if t["path"] == "fires" and t["is_supported"])
    assert f"{fired['strength']:.1f} sd fires on: {' '.join(fired['words'][:3])}" in text


def test_it_ends_with_commands_for_this_warehouse_and_that_neuron(demo):
    warehouse, out = demo
    *_, block, ending = out.split("\n\n")
    commands = ending.splitlines()[1:]
    assert len(commands) == len(NEXT_COMMANDS) and " dashboard " in commands[-1]
    assert all(command.endswith(f" -w {warehouse.path}") for command in commands)
    assert f" show gpt2 {block.split()[0]} " in commands[0]


def test_the_neuron_of_table_3_has_the_papers_subjects(demo):
    warehouse, _ = demo
    topics = warehouse.sql(f"select words from neuron_topics where {TABLE_3}")["words"].to_pylist()
    for subject in (
        {"price", "demand"},
        {"kneeling", "sitting"},
        {"avenue", "street"},
        {"ball", "run"},
    ):
        assert any(subject <= set(words) for words in topics)


def test_its_token_pool_holds_all_85_words_that_the_paper_prints(demo, shared_data):
    warehouse, _ = demo
    paper = (shared_data.parent / "papers/lim-lauw-2023.txt").read_text(encoding="utf-8")
    [row] = [line for line in paper.splitlines() if "(456 omitted words)" in line]
    printed = set(row.partition("(")[0].split())
    tokens = warehouse.sql(f"select lower(trim(token)) as token from pool_tokens where {TABLE_3}")
    assert len(printed) == 85 and printed <= set(tokens["token"].to_pylist())


@pytest.mark.parametrize("question", [q for q in sql.examples() if "`compare`" not in q])
def test_each_worked_question_has_an_answer(demo, question):
    assert len(demo[0].sql(sql.examples()[question]))


@pytest.mark.parametrize(
    "command", [c for c in NEXT_COMMANDS if not c.startswith(("explain", "dash"))]
)
def test_the_suggested_commands_work(demo, cli, command):
    outcome = cli(*shlex.split(command.format(neuron="0.245")), "-w", demo[0].path)
    assert outcome.code == 0 and len(outcome.out.splitlines()) > 3


def test_every_page_of_the_dashboard_has_something_to_show(demo, cli):
    warehouse, _ = demo
    methods = warehouse.sql("select method from topic_sets")["method"].to_pylist()
    assert {"zstm", "lda", "nmf", "attention-context", "attention-uniform", "random"} <= {*methods}
    for relation in ("layer_summary", "topic_effects", "neuron_contexts", "document_topics"):
        assert len(warehouse.sql(f"from {relation} limit 1"))
    assert "verified (adding" in cli("show", "gpt2", "hi-c", 11, 245, "-w", warehouse.path).out
