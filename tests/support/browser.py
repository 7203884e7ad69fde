"""Headless Chromium that can reach loopback and nothing else."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]
FLAGS += ["--disable-gpu", "--disable-software-rasterizer"]  # an emulated GPU takes more time than the pages do
PHONE, LAPTOP = 390, 1280


@contextmanager
def chromium():
    if not CHROMIUM:
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def page_of(browser, width=LAPTOP, **options):
    """A first visit, with nothing stored. `page.problems` gathers errors, and `page.requested` addresses."""
    page = browser.new_page(viewport={"width": width, "height": 900}, **options)
    page.set_default_timeout(90_000)
    page.problems, page.requested = [], []
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
    page.on("request", lambda request: page.requested.append(request.url))
    try:
        yield page
    finally:
        page.context.close()


def resize(page, width):
    """It returns once the page has drawn itself again."""
    page.set_viewport_size({"width": width, "height": 900})
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
