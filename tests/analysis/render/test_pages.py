"""The HTML pages, in headless Chromium."""

import json
from contextlib import contextmanager

import pytest

from hipstream_trace.analysis.model.units import duration
from hipstream_trace.analysis.render.html import pages
from hipstream_trace.analysis.render.thumbnail import Size
from tests.support import tools, writers
from tests.support.scene import Scene, pipeline, serial

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = "</script><img src=x onerror=alert`1`><b>"
DRAWN = "() => [...document.querySelectorAll('[data-figure]')].every(e => !e.offsetParent || e.querySelector('svg'))"


@pytest.fixture(scope="module")
def browser():
    executable = tools.program("chromium", "chromium-browser", "google-chrome")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@contextmanager
def opened(browser, path):
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("dialog", lambda dialog: complaints.append(dialog) or dialog.dismiss())
    page.on(
        "request",
        lambda request: request.url.startswith((path.as_uri(), "data:", "blob:")) or complaints.append(request.url),
    )
    page.goto(path.as_uri())
    while not page.evaluate(DRAWN):
        assert not complaints
        page.wait_for_timeout(50)
    yield page
    page.close()
    assert not complaints and path.stat().st_size < 8e6


def timeline(page, expression):
    return page.evaluate(f"document.getElementById('timeline').{expression}")


def test_numbers_equal_the_json_and_names_stay_text(cli, save, browser, tmp_path):
    scene = serial()
    scene.range(HOSTILE, 0, 100)
    for kernel in scene.kernels:
        kernel.name = HOSTILE
    cli("report", path := save(scene))
    document = cli("analyze", path, "--json").json
    with opened(browser, tmp_path / "report.html") as page:
        rows = page.evaluate(
            "[...document.querySelectorAll('[data-metric]')].map(row => [row.dataset.metric, row.dataset.value])"
        )
        assert {name: json.loads(value) for name, value in rows} == document["metrics"]
        assert f"0.0% of {duration(document['metrics']['copy_ns'])} hidden" in page.inner_text(".answers")
        assert page.get_by_role("cell", name=HOSTILE, exact=True).count() == 2
        page.locator("#timeline .bars .point").first.hover(force=True)
        assert HOSTILE in page.text_content("#timeline .hovertext")
        assert page.locator("img, b").count() == 0

        whole = timeline(page, "layout.xaxis.range")
        page.get_by_role("button", name="Show in timeline").first.click()
        assert timeline(page, "layout.shapes.map(shape => [shape.x0, shape.x1])") == [[0.06, 0.1]]
        assert timeline(page, "layout.xaxis.range") != whole == [0, 0.15]


def test_many_operations_are_pixels_until_zoomed_in(cli, save, browser, tmp_path):
    scene = Scene()
    for index in range(3000):
        scene.kernel(10 * index, 10 * index + 8, 1 + index % 567, queue=1 + index % 4)
    cli("report", save(scene, "csv"))
    with opened(browser, tmp_path / "report.html") as page:
        assert timeline(page, "data[0].type") == "heatmap" and "Summarised per pixel" in page.inner_text("#resolution")
        page.evaluate("Plotly.relayout('timeline', {'xaxis.range': [1, 1.995]}).then(() => null)")
        assert timeline(page, "data[0].x.length") == 100


def test_many_ranks_are_summarised(cli, browser, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "THUMBNAIL", Size(24, 1200, operations=3))
    for rank in range(12):
        writers.rocpd((serial if rank == 5 else pipeline)(pid=rank + 1, rank=rank), tmp_path / "job")
    cli("report", "job")
    with opened(browser, tmp_path / "report.html") as page:
        assert "Slowest: rank 5" in page.inner_text("body") and "8 of 12 GPUs" in page.inner_text("body")
        assert page.locator(".finding", has_text="host_sync").count() == 1 and "worst of 12 GPUs" in page.inner_text(
            "body"
        )
        assert "--from and --to" in page.inner_text("#resolution")
        page.select_option("#gpu", index=1)
        assert timeline(page, "layout.xaxis.range") == [0, 0.13]


def test_pages_of_a_workload_a_comparison_and_a_sweep(cli, browser, tmp_path):
    cli("run", "launch", "--backend", "sim", "--set", "streams=2,4", "-o", "launch")
    cli("sweep", "overlap", "--backend", "sim", "--set", "streams=1,4", "-o", "sweep")
    cli("compare", "sweep/point-2", "sweep/point-1", "--html", "compare.html")
    for file, words in (
        ("launch/report.html", "Wall time against streams"),
        ("sweep/report.html", "streams=4"),
        ("compare.html", "FAIL"),
    ):
        with opened(browser, tmp_path / file) as page:
            assert words in page.inner_text("body") and "Simulated" in page.inner_text("body")
