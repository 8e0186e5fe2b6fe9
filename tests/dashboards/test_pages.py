import re
import shlex

import duckdb
import numpy as np
import pytest

from benchmarks import dashboard as benchmark
from tests import planting
from tests.dashboards.conftest import ODD_NAME, ODD_WORDS, Drawn, parameters, place
from tests.tiny_models import SMALL, SMALL_FLAGS, THEMES, add_themed_corpus, themed_documents
from topicscope import TopicscopeError, Warehouse, sql
from topicscope.cli import main
from topicscope.dashboards.components import reading
from topicscope.dashboards.pages.neuron import topic_graph
from topicscope.dashboards.pages.sql import page as sql_page
from topicscope.dashboards.site import PAGES
from topicscope.warehouse.maintenance import disclosure
from topicscope.warehouse.query.sandbox import Answer

pytestmark = pytest.mark.slow

COMMANDS = {
    "overview": "topicscope mine",
    "search": "topicscope mine",
    "neuron": "topicscope mine",
    "concepts": "topicscope explain",
    "trace": "topicscope mine",
    "compare": "topicscope mine",
    "sets": "topicscope baseline",
    "attention": "topicscope attention",
}


@pytest.mark.parametrize("page", PAGES)
def test_a_missing_warehouse_is_explained_and_not_created(visit, warehouse, page):
    assert f"topicscope demo -w {warehouse.path}" in visit(warehouse, page).text
    assert not warehouse.path.exists()


def test_an_empty_page_names_the_command_that_fills_it(visit, warehouse):
    warehouse._database.create()
    for page, command in COMMANDS.items():
        assert command in visit(warehouse, page).text, page


def test_the_overview_shows_the_views_figures(visit, filled):
    page = visit(filled, "overview", run="tiny-run")
    for row in filled.sql("from path_summary where run = 'tiny-run'").to_pylist():
        assert f"{row['top1_npmi']:.3f}" in page.text
    cells = [parameters(link) for link in page.links() if link.startswith("/?") and "layer" in link]
    assert len(cells) == 4 * 3
    opened = visit(filled, "overview", **cells[-1])
    neurons = [parameters(link) for link in opened.links("<b>Layer")]
    assert neurons
    assert {(row["path"], row["layer"]) for row in neurons} == {("lo-i", "2")}


def test_search_agrees_with_the_command_and_obeys_its_filters(visit, filled):
    filters = {"run": "tiny-run", "polarity": "neg"}
    page = visit(filled, "search", words="Owl, hawk", path="hi-i", layer=1, **filters)
    expected = filled.search("owl hawk", paths="hi-i", layers="1", **filters)["topic_id"]
    found = [int(parameters(link)["topic"]) for link in page.links("<b>Layer")]
    assert found == expected.to_pylist() != []


def test_search_agrees_with_the_command_on_a_run_with_stop_topics(visit, mined):
    planting.edit(mined, "update stored.topic_marks set is_stop_topic = hash(topic_id) % 2 = 0")
    expected = mined.search("owl hawk")
    assert set(expected["is_stop_topic"].to_pylist()) == {True, False}
    links = visit(mined, "search", words="owl hawk").links("<b>Layer")
    assert [int(parameters(link)["topic"]) for link in links] == expected["topic_id"].to_pylist()


def test_a_misspelt_word_gets_suggestions(visit, filled):
    [link] = visit(filled, "search", run="tiny-run", words="tax sparow").links("sparrow")
    assert parameters(link)["words"] == "tax sparrow"


def test_a_neuron_s_evidence_is_given_in_words(visit, filled, topic):
    page = visit(filled, "neuron", **place(topic), topic=topic["topic_id"])
    assert " ".join(topic["words"]) in page.text
    assert f"(p = {topic['p_value']:.2g}, q = {topic['q_value']:.2g})" in page.text
    assert ("More coherent than random words" in page.text) == (topic["q_value"] < 0.05)
    assert f"adding the neuron moves these words by {topic['add_effect']:+.1f}" in page.text
    assert ("Verified" in page.text) == topic["is_verified"]
    [context] = filled.sql(
        "from neuron_contexts where layer = $layer and neuron = $neuron and rank = 1",
        {"layer": topic["layer"], "neuron": topic["neuron"]},
    ).to_pylist()
    assert context["text_before"] + context["token"] + context["text_after"] in page.text
    [pair] = filled.sql(
        "from word_pairs where (corpus, window_size, word_a, word_b) = ('themes', 10, ?, ?)",
        sorted(topic["words"][:2]),
    ).to_pylist()
    assert f"{pair['npmi']:.2f}{pair['pair_count']:,}" in page.text


def test_missing_evidence_names_the_command_that_supplies_it(visit, filled):
    text = visit(filled, "neuron", run=ODD_NAME).text
    assert "Not tested against random words" in text
    assert "topicscope mine command with --random-pools 1000" in text
    assert "topicscope verify" in text


def test_steps_cross_layers_and_wrap_around(visit, filled):
    def step(label, **start):
        [link] = visit(filled, "neuron", run="tiny-run", path="hi-c", **start).links(label)
        return int(parameters(link)["layer"]), int(parameters(link)["neuron"])

    assert step("Next", layer=0, neuron=39) == (1, 0)
    assert step("Previous", layer=0, neuron=0) == (2, 39)
    assert step("Random", layer=1, neuron=5) != (1, 5)


def test_a_widget_puts_the_whole_place_into_the_address(visit, filled):
    app = visit(filled, "neuron", run="tiny-run").app
    app.number_input(key="control-neuron").set_value(7).run()
    assert set(app.query_params) == {"run", "path", "layer", "neuron"}
    assert "neuron 7" in Drawn(app).text


def test_a_widget_changes_the_address_that_was_drawn_and_not_the_one_that_it_is_sent(visit, filled):
    page = visit(filled, "neuron", run="tiny-run", path="hi-i", layer=1, neuron=2)
    sent = dict(page.app.query_params)
    page.app.number_input(key="control-neuron").set_value(7).run()
    page.app.query_params = sent
    assert "neuron 7" in page.open("Ablate").text


@pytest.mark.parametrize(
    ("page", "address", "message"),
    [
        ("neuron", {"run": "gone"}, "asks for run “gone”"),
        ("neuron", {"path": "sideways"}, "asks for path “sideways”"),
        ("neuron", {"layer": 99, "neuron": 1}, "has layers 0 to 2, not 99"),
        ("neuron", {"layer": -1, "neuron": 1}, "asks for layer “-1”"),
        ("neuron", {"path": "hi-i", "layer": 0, "neuron": 40}, "MLP neurons 0 to 39, not 40"),
        ("neuron", {"neuron": "9" * 30}, "asks for neuron"),
        ("neuron", {"topic": 5}, "asks for topic “5”"),
        ("search", {"words": "owl", "layer": "x", "rows": "many"}, "asks for layer “x”"),
        ("overview", {"path": "hi-i", "layer": 50}, "asks for layer “50”"),
        ("compare", {"other": "gone"}, "asks for other “gone”"),
        ("sets", {"view": "topics", "set": "gone", "topic": "x"}, "asks for set “gone”"),
        ("attention", {"k": 1000, "layer": 9, "cluster": "x"}, "asks for k “1000”"),
    ],
)
def test_a_stale_link_gets_a_message(visit, filled, page, address, message):
    assert message in visit(filled, page, **address).text


def test_the_command_for_an_unmined_neuron_can_be_pasted(visit, warehouse, tiny_gpt2, monkeypatch):
    add_themed_corpus(warehouse)
    warehouse.mine(tiny_gpt2, "themes", paths="hi-i", neurons="0", random_pools=0, **SMALL)
    address = {"path": "hi-i", "layer": 1, "neuron": 3}
    [command] = re.findall("topicscope (.*) does that", visit(warehouse, "neuron", **address).text)
    monkeypatch.setenv("TOPICSCOPE_WAREHOUSE", str(warehouse.path.with_name("another.duckdb")))
    with pytest.raises(SystemExit, match="0"):
        main([*shlex.split(command), *SMALL_FLAGS, "--random-pools", "0"])
    assert warehouse.sql("from runs").num_rows == 1
    assert "Promotes" in visit(warehouse, "neuron", **address).text


def test_a_direction_has_a_page_like_a_neuron_s(visit, mined, tiny_gpt2, tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(3, 16)).astype("f"))
    settings = {**SMALL, "random_pools": 0, "name": "rows"}
    mined.mine(tiny_gpt2, "themes", directions=tmp_path / "rows.npy", **settings)
    text = visit(mined, "neuron", run="rows", neuron=2).text
    assert "direction 2" in text
    assert "What it does to every token" in text
    assert "topicscope verify" not in text
    assert "Layer by layer" in visit(mined, "overview", run="rows").text


def test_a_warehouse_exported_without_its_documents_opens(visit, filled, topic, tmp_path):
    filled.export(tmp_path / "out", format="duckdb", documents=False)
    exported = Warehouse(tmp_path / "out" / "topicscope.duckdb")
    assert "Why topic" in visit(exported, "neuron", **place(topic)).text
    assert "No stored document" in visit(exported, "sets", view="topics").text


def test_an_unfinished_run_can_be_browsed(visit, mined):
    with mined._database.write() as connection:
        connection.execute("""
            update stored.runs set status = 'unfinished';
            delete from stored.topic_marks;
            delete from stored.pool_marks;
        """)
    assert "unfinished" in visit(mined, "overview").text
    assert "Why topic 1 scores" in visit(mined, "neuron").text


def test_sets_are_ranked_as_the_view_scores_them(visit, filled):
    page = visit(filled, "sets", order="c_v")
    shown = [parameters(link)["set"] for link in page.links("<b>")]
    rows = filled.sql("select topic_set, c_v from topic_set_summary where corpus = 'themes'")
    scores = dict(zip(*rows.to_pydict().values(), strict=True))
    assert sorted(shown) == sorted(scores)
    assert [scores[name] for name in shown] == sorted(scores.values(), reverse=True)


def test_a_topic_keeps_its_id_and_leads_to_documents_and_neurons(visit, filled):
    [name] = filled.sql("from topic_sets where method = 'lda'")["topic_set"].to_pylist()
    page = visit(filled, "sets", view="topics", set=name, topic=2)
    where = "where topic_set = ? and topic_id = 2"
    word = filled.sql(f"from topic_words {where} and rank = 1", [name]).to_pylist()[0]
    document = filled.sql(f"from document_topics {where} order by weight desc", [name]).to_pylist()[
        0
    ]
    assert "Topic 2" in page.text
    assert f"{word['word']}{word['weight']:.3g}" in page.text
    assert f"document {document['document_id']}" in page.text
    assert page.links("<b>Layer")


def test_the_overlap_of_two_sets(visit, filled):
    page = visit(filled, "sets", view="overlap", set=ODD_NAME)
    assert "Words in common" in page.text
    assert 'title="tax bank loan' in page.markup


def test_names_and_words_stay_text(visit, filled):
    page = visit(filled, "sets", view="topics", set=ODD_NAME, topic=0)
    assert all(word in page.text for word in ODD_WORDS)
    assert ODD_NAME in visit(filled, "overview", view="contents").text
    assert "<i>it's</i>" in visit(filled, "search", words="<i>it's</i>").text
    assert not page.app.markdown


def test_trace_agrees_with_the_command(visit, filled, tiny_gpt2):
    page = visit(filled, "trace", run="tiny-run", text=" owl hawk tax", token=1)
    rows = filled.trace(tiny_gpt2, " owl hawk tax", run="tiny-run").to_pylist()
    for row in (row for row in rows if row["position"] == 1):
        assert (
            f"Layer {row['layer']}, MLP neuron {row['neuron']}{row['activation']:+.2f}" in page.text
        )
    assert "in shorter pieces" in visit(filled, "trace", text=" owl" * 100, view="writes").text


def test_trace_passes_over_a_run_without_mlp_neurons(visit, mined, tiny_gpt2):
    mined.mine(tiny_gpt2, "themes", paths="lo-i", layers=0, random_pools=0, seed=1, **SMALL)
    assert "has not mined some" not in visit(mined, "trace", text=" owl hawk", view="writes").text


def test_the_word_graph_has_the_weights_that_the_run_solved(visit, mined, tiny_gpt2, monkeypatch):
    settings = SMALL | {"shrinkage": 30, "min_edge_npmi": -1}
    mined.mine(tiny_gpt2, "themes", paths="hi-i", layers=0, random_pools=0, name="s", **settings)
    [best] = mined.sql("from neuron_topics where run = 's' order by npmi desc limit 1").to_pylist()
    drawn = []
    monkeypatch.setattr(topic_graph, "word_graph", lambda _, edges: drawn.extend(edges))
    visit(mined, "neuron", **place(best), topic=best["topic_id"])
    own = [e["npmi"] for e in drawn if {e["word_a"], e["word_b"]} <= set(best["words"])]
    assert sum(own) / len(own) == pytest.approx(best["npmi"])


def test_matches_lead_to_the_other_model(visit, filled, mined, topic):
    links = visit(filled, "compare", **place(topic)).links("<b>Layer")
    assert {parameters(link)["run"] for link in links} == {ODD_NAME}
    assert "adds a second model" in visit(mined, "compare").text


def test_the_console_answers_marks_a_cut_and_explains_bad_sql(visit, filled):
    page = visit(filled, "sql")
    assert "One row per topic solved from a pool" in page.text
    page.app.text_area[0].set_value("from range(5000000)")
    page = page.press("Run")
    assert "Cut after 10,000 rows" in page.text
    assert len(page.app.dataframe[0].value) == 10_000
    assert "syntax error" in visit(filled, "sql", query="select from where").text


def test_the_console_counts_lines_as_its_editor_does(visit, filled):
    assert "LINE 2: where" in visit(filled, "sql", query="from runs\nwhere model::int = 1").text


def test_a_query_that_failed_runs_again_only_when_asked(visit, filled, monkeypatch):
    def time_out(database, query, limits):
        ran.append(query)
        raise TopicscopeError("The query was stopped.")

    ran = []
    monkeypatch.setattr(sql_page, "run_sandboxed", time_out)
    app = visit(filled, "sql", query="from slow").app
    assert "was stopped" in Drawn(app.text_input[0].set_value("npmi").run()).text
    assert len(ran) == 1
    Drawn(app).press("Run")
    assert len(ran) == 2


def test_rows_always_stand_under_their_own_query(visit, filled, in_process):
    question, example = next(iter(sql.examples().items()))
    page = visit(filled, "sql", query="select 1 as one")
    assert not page.app.code
    page = Drawn(page.app.text_area[0].set_value("select 'draft'").run())
    assert page.app.code[0].value == "select 1 as one"
    page = page.press(question)
    assert page.app.text_area[0].value == example.strip() and not page.app.code
    page = page.press("Back to your draft")
    assert (page.app.text_area[0].value, page.app.code[0].value) == (
        "select 'draft'",
        example.strip(),
    )
    assert page.press("Run").app.dataframe[0].value.to_numpy().tolist() == [["draft"]]


@pytest.fixture
def in_process(monkeypatch):
    def run(database, query, limits):
        return Answer(database.table(query), False)

    monkeypatch.setattr(sql_page, "run_sandboxed", run)


def test_first_rows_are_found_for_every_huge_view_that_has_any(visit, copied, in_process):
    documents = [
        {"text": text, "label": str(i % 2), "shop": i % 3, "day": f"2024-0{1 + i % 2}-15"}
        for i, text in enumerate(themed_documents(30))
    ]
    copied.add_corpus("shops", documents, keep_columns=["shop", "day"])
    copied.score(list(THEMES.values()), "shops", "by-shop")
    huge = copied.sql("select view_name from duckdb_views() where comment like '%Filter%'")
    assert len(huge) > 10
    for view in huge["view_name"].to_pylist():
        app = visit(copied, "sql", peek=view).app
        assert re.search(r"where (run|topic_set)(_a)? = '", app.code[0].value), view
        assert len(app.dataframe[0].value), view


def test_downloads_hold_the_rows_on_show_and_name_their_subject(visit, filled, topic, offered):
    page = visit(filled, "neuron", **place(topic))
    stem = "tiny-run-layer-{layer}-neuron-{neuron}".format(**topic)
    assert len(offered[f"neuron_topics-{stem}"]) == len(page.links("Topic "))
    [similar] = (rows for name, rows in offered.items() if name.startswith("similar_topics"))
    assert len(similar) == len(page.links("<b>Layer"))
    assert all(f"neuron-{topic['neuron']}" in name for name in offered)
    page = visit(filled, "overview", run="tiny-run", path="hi-i", layer=1, rows=7)
    assert len(offered["layer_neurons-tiny-run-hi-i-layer-1-pos"]) == 7
    assert len(page.links("<b>Layer")) == 7 and "The first 7 of " in page.text
    page = visit(filled, "search", run="tiny-run", words="owl hawk")
    assert len(offered["search-tiny-run-owl-hawk"]) == len(page.links("<b>Layer"))


def test_cells_show_the_measure_that_colours_them(visit, filled):
    page = visit(filled, "overview", run="tiny-run", colour="topics_per_pool")
    rows = filled.sql("from layer_summary where run = 'tiny-run' and polarity = 'pos'")
    figures = rows["topics_per_pool"].to_pylist()
    assert all(page.links(f"<b>{figure:.1f}</b>") for figure in figures)
    assert f"stop topics: {min(figures):.1f}{max(figures):.1f}" in page.text


def test_an_export_that_takes_no_work_suggests_none_for_itself(visit, mined, tmp_path, monkeypatch):
    monkeypatch.setattr(disclosure, "MAX_PAIRS_KEPT_WHOLE", 10)
    mined.export(tmp_path / "out", format="duckdb")
    exported = Warehouse(tmp_path / "out" / "topicscope.duckdb")
    text = visit(exported, "attention").text
    assert "-w ORIGINAL, on the warehouse that this export came from" in text
    assert str(exported.path) not in text


@pytest.mark.parametrize("typed", ['"owl hawk"', "owl?", "owl-hawk", "“owl”"])
def test_punctuation_does_not_empty_a_search(visit, filled, typed):
    assert visit(filled, "search", run="tiny-run", words=typed).links("<b>Layer")


def test_the_sql_on_show_gives_the_rows_on_show(visit, filled, topic, monkeypatch):
    results = []
    make = reading.Result
    monkeypatch.setattr(
        reading, "Result", lambda *parts: results.append(make(*parts)) or results[-1]
    )
    visit(filled, "neuron", run=ODD_NAME)
    visit(filled, "search", run=ODD_NAME, words="owl it's $run")
    assert len(results) > 10
    for result in results:
        assert filled.sql(result.sql).num_rows == len(result.table), result.name


def test_each_warehouse_shows_its_own_current_rows(visit, filled, mined):
    assert "3 models" in visit(filled, "overview").text
    assert "0 topic sets · 1 model" in visit(mined, "overview").text
    mined.score([["owl", "hawk"]], "themes", "added")
    assert "1 topic set · 1 model" in visit(mined, "overview").text


def test_a_busy_warehouse_gets_a_message_and_a_retry(visit, mined, monkeypatch):
    monkeypatch.setattr(reading, "PATIENCE_SECONDS", 0.1)
    with duckdb.connect(mined.path):
        page = visit(mined, "overview")
    assert "is held by" in page.text
    assert "Layer by layer" in Drawn(page.app.button[0].click().run()).text


def test_a_file_that_is_no_warehouse_is_explained(visit, tmp_path):
    (tmp_path / "notes.duckdb").write_text("notes")
    assert (
        "is not a topicscope warehouse" in visit(Warehouse(tmp_path / "notes.duckdb"), "sets").text
    )


def test_the_benchmark_times_every_page(filled, capsys):
    benchmark.main(filled.path, quick=True)
    timed = set(capsys.readouterr().out.replace(",", "").split())
    assert timed >= set(PAGES)
