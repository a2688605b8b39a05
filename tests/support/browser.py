"""Chromium, driven as an operator drives it."""

import os
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import need

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    chromium = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    expect.set_options(timeout=20_000)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django would take for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, LOOPBACK_ONLY])


@pytest.fixture
def page(browser):
    """A blank page. A script error or a breach of the content security policy fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield context.new_page()
    context.close()
    assert not faults


def sign_in(page, operator, path):
    cookie = {"name": "agentbill_session", "value": next(iter(operator.http.cookies.jar)).value, "url": operator.url}
    page.context.add_cookies([cookie])
    page.goto(operator.url + path)


def inspect(page, name):
    """Fails on a serious accessibility fault or on sideways scrolling. SCREENSHOTS=<folder> also saves pictures."""
    folder = os.environ.get("SCREENSHOTS")
    for look, scheme, width in [("phone", "light", 390), ("dark", "dark", 1280), ("light", "light", 1280)]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        if folder:
            page.screenshot(path=Path(folder) / f"{name}-{look}.png", full_page=True, caret="initial")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} scrolls sideways ({look})"
        if look != "phone":
            violations = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response
            serious = [v for v in violations["violations"] if v["impact"] in ("serious", "critical")]
            assert not [(v["id"], [node["html"] for node in v["nodes"]]) for v in serious], f"{name} ({look})"
