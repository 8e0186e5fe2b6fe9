"""Driving the dashboard in headless Chromium, for its benchmark and its tests."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP = {"width": 1366, "height": 768}
PATIENCE_MS = 120_000
# It returns once the page before has begun to be replaced.
FOLLOW_LINK = """address => new Promise(started => {
    new MutationObserver(() => started()).observe(
        document.querySelector("[data-test-script-state]"),
        {attributeFilter: ["data-test-script-state"]},
    );
    history.pushState({top: 0}, "", address);
    dispatchEvent(new PopStateEvent("popstate", {state: {top: 0}}));
})"""


@contextmanager
def open_browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


def new_tab(browser: Browser) -> Page:
    tab = browser.new_page(viewport=LAPTOP)
    tab.set_default_timeout(PATIENCE_MS)
    return tab


def wait_for_page(tab: Page, name: str) -> None:
    """Until the page with this name has been drawn to its end.

    A skeleton stands in for each element whose script the browser is still fetching.
    """
    drawn = '[data-test-script-state="notRunning"]:not(:has([data-testid="stSkeleton"]))'
    tab.wait_for_selector(f"{drawn} .st-key-page-{name}")


def open_address(tab: Page, address: str) -> None:
    """Go there as a link does, without loading Streamlit again, and wait until it is drawn."""
    if tab.url == "about:blank":
        tab.goto(address)
    else:
        tab.evaluate(FOLLOW_LINK, address)
    wait_for_page(tab, urlsplit(address).path.strip("/") or "overview")
