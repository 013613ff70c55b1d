"""Opens a page in headless Chromium or Firefox, and fails if it complains or reaches for the network."""

import os
from contextlib import contextmanager

import pytest

from tests.support import tools

FIREFOX = os.environ.get("HIPSTREAM_TEST_FIREFOX")
only_in_chromium = pytest.mark.skipif(bool(FIREFOX), reason="Firefox cannot be made to emulate this")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The share of each canvas that is painted.
INK = """canvases => canvases.map(canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.reduce((sum, value, at) => at % 4 === 3 ? sum + value / 255 : sum, 0) / canvas.width / canvas.height;
})"""


@contextmanager
def launched():
    executable = FIREFOX or tools.program("chromium", "chromium-browser", "google-chrome")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        if FIREFOX:
            yield playwright.firefox.launch(executable_path=executable, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@contextmanager
def opened(browser, path, fragment="", **device):
    page, complaints = browser.new_page(**device), []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("dialog", lambda dialog: complaints.append(dialog) or dialog.dismiss())
    page.on(
        "request", lambda request: request.url.startswith((path.as_uri(), "data:")) or complaints.append(request.url)
    )
    page.goto(path.as_uri() + fragment)
    if page.locator("#timeline").count():
        page.wait_for_selector("#timeline[data-from]")
    yield page
    page.close()
    assert not complaints and path.stat().st_size < 1.5e6


def view(page):
    """The time in view, in nanoseconds."""
    return [int(page.get_attribute("#timeline", f"data-{end}")) for end in ("from", "to")]


def ink(page, rows=".lane"):
    return page.locator(f"{rows} .ink").evaluate_all(INK)
