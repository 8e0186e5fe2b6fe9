"""Journeys in headless Chromium, against a real server."""

import csv
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from pyarrow import parquet

from benchmarks import browser
from tests import planting
from tests.dashboards.conftest import ODD_NAME, parameters, place
from tests.tiny_models import SMALL
from topicscope import Warehouse, sql
from topicscope.dashboards.components.markup import href
from topicscope.dashboards.site import PAGES
from topicscope.warehouse.database import Database

pytestmark = pytest.mark.slow

expect.set_options(timeout=browser.PATIENCE_MS)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One server for all the tests, which put their own warehouse under it."""
    warehouse = Warehouse(tmp_path_factory.mktemp("served") / "served.duckdb")
    with warehouse.dashboard(port=0) as server:
        yield warehouse, server


def replace_warehouse(served, source):
    draft = served[0].path.with_name("draft")
    draft.write_bytes(source.path.read_bytes())
    draft.replace(served[0].path)


@pytest.fixture
def url(served, filled):
    replace_warehouse(served, filled)
    return served[1].url.partition("/?")[0]


@pytest.fixture(scope="module")
def chromium():
    if browser.CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    with browser.open_browser() as opened:
        yield opened


@pytest.fixture(scope="module")
def context(chromium, served):
    with chromium.new_context(viewport=browser.LAPTOP, reduced_motion="reduce") as opened:
        opened.set_default_timeout(browser.PATIENCE_MS)
        opened.request.get(served[1].url)
        yield opened


@pytest.fixture(scope="module")
def only_tab(context):
    """Loading Streamlit costs more than most tests, so they share a tab and what it has asked."""
    tab, asked = context.new_page(), []
    tab.on("request", lambda request: asked.append(request.url))
    tab.on("websocket", lambda opened: asked.append(opened.url))
    return tab, asked


@pytest.fixture
def tab(only_tab, url):
    """Fails its test if a page asks anything of another host."""
    tab, asked = only_tab
    yield tab
    tab.set_viewport_size(browser.LAPTOP)
    remote = [each for each in asked if not each.startswith(("data:", "blob:"))]
    assert {urlsplit(each).netloc for each in remote} == {urlsplit(url).netloc}


def open_view(tab, caption):
    tab.locator(".st-key-control-view").get_by_text(caption, exact=True).click()


def open_page(tab, name):
    tab.get_by_test_id("stTopNavLink").filter(has_text=PAGES[name]).last.click()
    browser.wait_for_page(tab, name)


def download(tab, label):
    with tab.expect_download() as started:
        tab.get_by_role("button", name=label).first.click()
    return started.value.path()


def test_from_a_search_to_a_neuron_to_a_download(tab, url, filled):
    best = filled.search("owl hawk", run="tiny-run").to_pylist()[0]
    browser.open_address(tab, url + href("search", run="tiny-run"))
    tab.get_by_role("textbox", name="Words").fill("owl hawk")
    tab.keyboard.press("Enter")
    tab.evaluate("window.isSameDocument = true")
    tab.locator(".links a.place").first.click()
    browser.wait_for_page(tab, "neuron")
    assert tab.url == url + href("neuron", **place(best), topic=best["topic_id"])
    assert tab.evaluate("window.isSameDocument")
    expect(tab.locator(".stack .picked .chip")).to_have_text(best["words"])

    listing = tab.get_by_test_id("stColumn").filter(has=tab.locator(".pools"))
    listing.get_by_role("button", name="Data").click()
    assert best["topic_id"] in parquet.read_table(download(tab, "Parquet"))["topic_id"].to_pylist()
    with download(tab, "CSV").open(encoding="utf-8-sig") as file:
        assert str(best["topic_id"]) in [row["topic_id"] for row in csv.DictReader(file)]
    tab.keyboard.press("Escape")

    tab.go_back()
    browser.wait_for_page(tab, "search")
    expect(tab.get_by_role("textbox", name="Words")).to_have_value("owl hawk")


def test_from_a_subject_to_a_neuron_to_its_ablation(tab, url, served, explained):
    planting.support_nothing(explained)
    planting.plant_topic(explained, ("fires", 1, 10, "pos"), "owl hawk eagle crow", 50)
    replace_warehouse(served, explained)
    browser.open_address(tab, url)
    tab.get_by_role("searchbox", name="Subject").fill("owl hawk")
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="Layer 1, MLP neuron 10 ").click()
    expect(tab.locator(".card.picked .chip")).to_have_text(["owl", "hawk", "eagle", "crow"])
    expect(tab.locator(".card.picked")).to_be_in_viewport()
    open_view(tab, "Ablate")
    expect(tab.get_by_role("textbox", name="Subject")).to_have_value("owl hawk eagle crow")
    expect(tab.get_by_role("heading", name="Without 1 neuron")).to_be_visible()
    expect(tab.locator(".buttons.links")).to_have_text("Layer 1, MLP neuron 10")
    expect(tab.locator(".results tbody tr")).to_have_count(4)


def test_from_the_map_to_a_theme_to_a_neuron(tab, url, served, mapped):
    replace_warehouse(served, mapped)
    query = "from themes where topic_set = 'map' order by firing_neurons desc limit 1"
    [theme] = mapped.sql(query).to_pylist()
    browser.open_address(tab, url + href("", run="full"))
    tab.get_by_role("link", name=theme["group_name"], exact=True).click()
    expect(tab.locator(".trail")).to_have_text("All themes")
    tab.locator(".line", has_text=theme["name"]).locator(".cells a").nth(2).click()
    expect(
        tab.get_by_role("heading", name="The neurons of layer 2 that fire on it")
    ).to_be_visible()
    tab.locator(".results a.place").first.click()
    expect(tab.locator("h1")).to_contain_text("Layer 2, MLP neuron")
    expect(tab.locator(".card.picked").first).to_contain_text(f"Theme: {theme['name']}")


def test_what_is_typed_counts_when_a_tab_is_clicked_without_enter(tab, url, served, explained_once):
    replace_warehouse(served, explained_once)
    browser.open_address(tab, url + href("search", words="owl"))
    browser.wait_for_page(tab, "search")
    words = tab.get_by_role("textbox", name="Words")
    words.fill("tax")
    open_view(tab, "Steer")
    expect(tab.get_by_role("heading", name="Toward tax")).to_be_visible()
    assert parameters(tab.url).items() >= {"words": "tax", "view": "steer"}.items()

    browser.open_address(tab, url + href("neuron", layer=1, neuron=10))
    browser.wait_for_page(tab, "neuron")
    number = tab.get_by_role("spinbutton", name="Neuron")
    number.fill("12")
    open_view(tab, "All topics")
    expect(tab.locator(".pools")).to_be_visible()
    expect(tab.locator("h1")).to_have_text("Layer 1, MLP neuron 12")
    assert parameters(tab.url).items() >= {"neuron": "12", "view": "topics"}.items()

    browser.wait_for_page(tab, "neuron")
    number.fill("30")  # A link names its own neuron, and so the box and the address follow it.
    tab.get_by_role("link", name="Next").click()
    expect(tab.locator("h1")).to_have_text(re.compile("neuron (13|31)$"))
    browser.wait_for_page(tab, "neuron")
    shown = tab.locator("h1").inner_text().split()[-1]
    assert number.input_value() == parameters(tab.url)["neuron"] == shown


def test_the_console_keeps_a_draft_and_never_shows_it_over_other_rows(tab, url):
    draft = "select 'my draft'"
    question, example = next(iter(sql.examples().items()))
    browser.open_address(tab, url + "/sql")
    editor = tab.get_by_role("textbox", name="Query")
    editor.fill(draft)
    editor.press("Control+Enter")
    expect(tab.locator("h2")).to_have_text("1 row")
    for name in ("trace", "sql"):
        open_page(tab, name)
    expect(editor).to_have_value(draft)
    expect(tab.locator("h2")).to_have_count(0)

    editor.fill(f"{draft}, 2")
    tab.get_by_role("button", name=question).click()
    expect(editor).to_have_value(example.strip())
    expect(tab.locator("h2")).to_contain_text("row")
    assert parameters(tab.url) == {"query": example.strip()}
    tab.get_by_role("button", name="Back to your draft").click()
    expect(editor).to_have_value(f"{draft}, 2")

    tab.get_by_role("tab", name="Views and macros").click()
    tab.locator("details.item", has_text="chance_tests").locator("summary").first.click()
    tab.get_by_role("link", name="First rows").click()
    expect(tab.get_by_test_id("stCode")).to_contain_text("from chance_tests")
    expect(editor).to_have_value(f"{draft}, 2")


def test_a_job_says_that_it_is_stopped_or_queued(context, tab, url, served, explained_once):
    replace_warehouse(served, explained_once)
    address = {"view": "ablate", "corpus": "themes", "limit": 5}
    browser.open_address(tab, url + href("search", words="owl", **address))
    expect(tab.locator(".verdict")).to_be_visible()
    browser.wait_for_page(tab, "search")
    # The page's own queries are cached by now, and the job waits for its documents.
    with served[0]._database.write(), context.new_page() as other:
        tab.get_by_role("textbox", name="Words").fill("tax")
        tab.keyboard.press("Enter")
        running = tab.get_by_text("Running the model")
        expect(running).to_be_visible()
        other.goto(url + href("search", words="rain", **address))
        expect(other.get_by_text("Queued")).to_be_visible()
        tab.get_by_role("button", name="Stop").click()
        expect(tab.get_by_text("Stopped before")).to_be_visible()
        expect(running).to_be_hidden()
        expect(tab.locator(".verdict")).to_be_hidden()
    tab.get_by_role("button", name="Run again").click()
    expect(tab.locator(".verdict")).to_be_visible()
    expect(tab.locator(".notes")).to_contain_text("tax")


def test_a_gated_model_an_unfinished_run_and_a_model_that_is_gone(tab, url, served, explained):
    planting.make_gated(explained)
    planting.make_unfinished(explained)
    planting.edit(explained, "update stored.models set source = ?", [f"{explained.path}-gone"])
    replace_warehouse(served, explained)
    browser.open_address(tab, url + href("neuron", layer=1, neuron=10, text="owl"))
    page = tab.get_by_test_id("stMain")
    for said in (
        "Fires positive on",
        "Fires negative on",
        "unfinished",
        "tiny cannot be loaded",
        "-gone is gone",
    ):
        expect(page).to_contain_text(said)
    browser.wait_for_page(tab, "neuron")
    expect(page).not_to_contain_text("Stopped")
    open_page(tab, "overview")
    expect(page).to_contain_text("This run is unfinished")


def test_a_plain_encoder_against_a_fine_tuned_one(tab, url, served, tuned):
    replace_warehouse(served, tuned)
    browser.open_address(tab, url + href("attention", run="before", k=3))
    browser.wait_for_page(tab, "attention")
    for control in ("Uniform attention of before", "Uniform attention of after, K = 4"):
        expect(tab.locator(".legend")).to_contain_text(control)
    expect(
        tab.get_by_test_id("stVegaLiteChart").first.locator(".mark-rule.role-mark line")
    ).to_have_count(4)
    tab.locator("tr", has_text="after (fine-tuned)").get_by_role("link").click()
    expect(tab.get_by_role("heading", name="The clusters of layer 0, K = 4")).to_be_attached()
    assert parameters(tab.url).items() >= {"run": "after", "other": "before"}.items()


def test_back_returns_to_the_place_in_a_list(tab, url):
    browser.open_address(tab, url + href("search", run="tiny-run", words="owl hawk", rows=40))
    browser.wait_for_page(tab, "search")
    row = tab.locator(".results a.place").nth(30)
    row.click()
    browser.wait_for_page(tab, "neuron")
    expect(tab.locator("h1")).to_be_in_viewport()
    tab.go_back()
    browser.wait_for_page(tab, "search")
    expect(row).to_be_in_viewport()


def test_released_addresses_open_and_dark_mode_outlives_a_reload(tab, url, topic):
    browser.open_address(tab, url + "/overview")
    expect(tab.locator("h1")).to_contain_text("Inside")
    tab.get_by_test_id("stMainMenuButton").click()
    tab.get_by_role("menuitemradio", name="Dark").click()
    expect(tab.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")
    tab.goto(url + href("compare", **place(topic)))
    expect(tab.get_by_text("Topics with a match")).to_be_visible()
    expect(tab.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")


def test_a_list_keeps_its_place_and_a_narrow_window_stays_readable(tab, url):
    tab.set_viewport_size({"width": 600, "height": 800})
    browser.open_address(tab, url + href("attention", k=6))
    browser.wait_for_page(tab, "attention")
    style = tab.add_style_tag(content=".ts .tall { max-height: 6rem !important; }")
    tab.locator(".tall a").last.click()
    expect(tab.locator(".tall .picked")).to_be_attached()
    assert tab.locator(".tall").evaluate("list => list.scrollTop") > 0
    style.evaluate("style => style.remove()")

    browser.open_address(tab, url + href("search", run="tiny-run", words="owl hawk"))
    browser.wait_for_page(tab, "search")
    heights = "all => all.map(each => each.getBoundingClientRect().height)"
    assert max(tab.locator(".results tr").evaluate_all(heights)) < 150
    assert max(tab.locator(".results .chip").evaluate_all(heights)) < 30


def tour(tab, url):
    """The text of every page, reached through the menu."""
    browser.open_address(tab, url + "/sql")
    texts = {}
    for name in PAGES:
        open_page(tab, name)
        assert tab.get_by_test_id("stException").count() == 0, name
        texts[name] = tab.get_by_test_id("stMain").inner_text()
    return texts


def test_every_page_of_a_filled_warehouse(tab, url):
    texts = tour(tab, url)
    landmarks = {
        "overview": "Layer by layer",
        "search": "has neurons for",
        "neuron": "Why topic",
        "concepts": "No model is explained yet",
        "trace": "try one of these",
        "compare": "Topics with a match",
        "sets": "Coherence against uniqueness",
        "attention": "Coherence by layer",
        "sql": "Views and macros",
    }
    assert {name for name, text in landmarks.items() if text in texts[name]} == set(PAGES)
    assert ODD_NAME in texts["sets"]


def test_every_page_of_an_empty_warehouse(tab, url, served):
    path = served[0].path
    path.unlink()
    Database(path).create()
    texts = tour(tab, url)
    assert "Views and macros" in texts.pop("sql")
    assert not {name: text for name, text in texts.items() if "topicscope " not in text}


def test_pages_answer_while_mine_writes(tab, url, served, tiny_gpt2):
    warehouse, _ = served
    browser.open_address(tab, url + href("neuron", run="tiny-run", path="hi-i", layer=0, neuron=0))
    browser.wait_for_page(tab, "neuron")
    with ThreadPoolExecutor(1) as pool:
        settings = {**SMALL, "pool_size": 90, "random_pools": 100, "name": "meanwhile"}
        mining = pool.submit(warehouse.mine, tiny_gpt2, "themes", **settings)
        for step in range(1, 120):
            tab.get_by_role("link", name="Next").click()
            expect(tab.locator("h1")).to_have_text(f"Layer {step // 40}, MLP neuron {step % 40}")
            browser.wait_for_page(tab, "neuron")
            expect(tab.get_by_text("What it does to every token")).to_be_attached()
            if mining.done():
                break
        mining.result()
    browser.open_address(tab, url + href("", run="meanwhile"))
    expect(tab.get_by_text("Each path against random words")).to_be_attached()


def test_only_the_printed_address_lets_a_browser_in(chromium, url, served):
    saved = url + href("sets", view="topics")
    with browser.new_tab(chromium) as tab:
        assert tab.goto(saved).status == 403
        assert tab.goto(f"{url}/?token=wrong").status == 403
        expect(tab.get_by_text("needs its token")).to_be_visible()
        tab.goto(served[1].url)
        browser.wait_for_page(tab, "overview")
        assert "token" not in tab.url
        tab.goto(saved)
        browser.wait_for_page(tab, "sets")
        with tab.expect_download() as started:
            tab.get_by_role("button", name="Report").click()
        report = started.value.url
        assert tab.request.get(report).status == 200
        tab.context.clear_cookies()
        assert tab.request.get(report).status == 403
        tab.goto(served[1].url + "/sql?query=select+1")
        assert tab.url == url + "/sql?query=select+1"


def test_nothing_answers_without_the_token(served):
    address = urlsplit(served[1].url)
    token = address.query.removeprefix("token=")
    cookie = {"Cookie": f"topicscope-{address.port}={token}"}
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade |= {"Sec-WebSocket-Key": "a" * 22 + "==", "Origin": f"http://{address.netloc}"}

    def ask(path, headers):
        with closing(HTTPConnection(address.netloc, timeout=60)) as client:
            client.request("GET", path, headers=headers)
            return client.getresponse()

    for path in ("/", "/sql", "/media/a.csv", "/favicon.png", "/_stcore/health", "/?token=%C3%A9"):
        assert ask(path, {}).status == 403
    assert ask("/_stcore/stream", upgrade).status == 403
    assert ask("/_stcore/stream", upgrade | cookie).status == 101
    assert ask("/_stcore/stream", upgrade | cookie | {"Origin": "http://127.0.0.1:1"}).status == 403
    assert ask(f"/?token={token}", {}).status == ask("/trace?token=3", cookie).status == 200
    moved = ask(f"/trace?token=3&token={token}", {"Accept": "text/html"})
    assert moved.headers["Location"] == f"http://{address.netloc}/trace?token=3"
    assert "HttpOnly" in moved.headers["Set-Cookie"]
    server = psutil.Process(served[1].pid)
    assert token not in f"{server.cmdline()} {server.environ()}"


def test_the_server_is_for_this_machine_alone(served):
    _, server = served
    sockets = psutil.Process(server.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    client = HTTPConnection(urlsplit(server.url).netloc)
    client.request("GET", "/", headers={"Host": "elsewhere.invalid"})
    assert client.getresponse().status == 400
    client.close()


def test_the_command_refuses_a_busy_port_and_a_foreign_file(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("dashboard", "--port", taken.getsockname()[1])
    assert outcome.code == 1
    assert "Choose another with --port" in outcome.err
    assert "between 0 and 65,535" in cli("dashboard", "--port", 70_000).err
    (tmp_path / "notes.txt").write_text("notes")
    assert "not a topicscope warehouse" in cli("dashboard", "-w", tmp_path / "notes.txt").err


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_the_command_prints_its_address_and_leaves_no_server_behind(warehouse, how):
    command = [sys.executable, "-m", "topicscope", "dashboard", "--port=0", "-w", warehouse.path]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith("http://127.0.0.1:")
        process.send_signal(getattr(signal, how))
        # The server shares this stderr, so it ends only when both have gone.
        _, messages = process.communicate(timeout=60)
    assert "topicscope demo" in messages
    assert len(messages.splitlines()) <= 2, messages
