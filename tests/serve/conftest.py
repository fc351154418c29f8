"""A real console on loopback, and headless Chromium to use it with."""

import os
import shutil
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from langgraph_trimemory.serve.console.server import Console, listen

# Chromium would otherwise call its maker's servers.
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
LAPTOP = {"width": 1280, "height": 800}


@pytest.fixture
def serve():
    """Starts a console on a memory, and gives its address."""
    with ExitStack() as stack:

        def start(memory):
            console = Console(memory, "test.db", stack.enter_context(listen(0)))
            thread = threading.Thread(target=console.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(console.stop)
            return console.url

        yield start


@pytest.fixture(scope="module")  # no longer, since Playwright keeps an event loop running, and async tests need theirs
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        if os.environ.get("TRIMEMORY_REQUIRE_CHROMIUM"):
            pytest.fail("chromium is not on the PATH, and TRIMEMORY_REQUIRE_CHROMIUM allows no skip")
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", *OFFLINE])
        yield launched
        launched.close()


@pytest.fixture
def page(browser, serve):
    """A tab. Its test fails if a page asks another server for anything, or breaks its own security policy."""
    with browser.new_context(viewport=LAPTOP) as context:
        tab, requests, logged = context.new_page(), [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: logged.append(message.text))
        yield tab
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "file:", "data:"))] == []
    assert [text for text in logged if "Content Security Policy" in text] == []
