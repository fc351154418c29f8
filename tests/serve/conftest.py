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
def tab():
    chromium = shutil.which("chromium")
    if chromium is None:
        if os.environ.get("TRIMEMORY_REQUIRE_CHROMIUM"):
            pytest.fail("chromium is not on the PATH, and TRIMEMORY_REQUIRE_CHROMIUM allows no skip")
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", *OFFLINE])
        yield launched.new_page()
        launched.close()


@pytest.fixture
def page(tab, serve):
    """The module's tab. A test fails if a page asks another server for anything, or breaks its own security policy."""
    tab.set_viewport_size(LAPTOP)
    requests, logged = [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda line: logged.append(line.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:"))] == []
    assert [text for text in logged if "Content Security Policy" in text] == []
