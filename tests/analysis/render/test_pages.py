"""The report, the sweep's page and a notebook's cell, in headless Chromium."""

import json

import pytest

import hipstream_trace
from hipstream_trace.analysis.model.units import duration
from tests.support import cluster, writers
from tests.support.browser import ink, only_in_chromium, view
from tests.support.scene import pipeline, serial

HOSTILE = "</script><img src=x onerror=alert`1`><b>"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
STYLE = "(elements, names) => elements.map(element => names.map(name => getComputedStyle(element)[name]).join())"


def hostile():
    scene = serial()
    scene.range(HOSTILE, 0, 100)
    for kernel in scene.kernels:
        kernel.name = HOSTILE
    return scene


def styles(page, selector, *names):
    return page.locator(selector).evaluate_all(STYLE, names)


def test_numbers_equal_the_json_and_names_stay_text(cli, save, page_of):
    cli("report", path := save(hostile()), "--steps", "*", "--to", "1ms")
    document = cli("analyze", path, "--json", "--steps", "*").json
    with page_of("report.html") as page:
        rows = page.evaluate(
            "[...document.querySelectorAll('[data-metric]')].map(row => [row.dataset.metric, row.dataset.value])"
        )
        assert {name: json.loads(value) for name, value in rows} == document["metrics"]
        assert page.locator(".about dd").all_inner_texts() == [str(path), "--steps '*' --to 1.000ms"]
        assert f"0.0% of {duration(document['metrics']['copy_ns'])} hidden" in page.inner_text(".answers")
        assert page.get_by_role("cell", name=HOSTILE, exact=True).count() == 2
        page.locator(".panel").press("n")
        page.locator(".panel").press("n")
        assert page.inner_text("#tooltip").count(HOSTILE) == 2 and page.locator("img, b").count() == 0


def test_a_legend_has_the_colours_of_its_bars(cli, save, page_of):
    cli("report", save(pipeline()))
    with page_of("report.html") as page:
        legend, bars = (
            styles(page, f"figure:has(.bars):has(li) {part} i", "background") for part in (".legend", ".bars")
        )
        assert bars == legend * 2 and len(set(legend)) == 2


def test_many_ranks_are_cut_to_the_slowest(cli, page_of, tmp_path):
    for rank in range(18):
        writers.rocpd(
            (serial if rank == 5 else pipeline)(pid=rank + 1, host=f"node{rank}", rank=rank), tmp_path / "job"
        )
    cli("report", "job")
    with page_of("report.html") as page:
        assert all(
            words in page.inner_text("body") for words in ("Slowest: rank 5", "16 of 18 GPUs", "18 GPUs, worst on")
        )
        assert page.locator(".finding", has_text="host_sync:").count() == 1 and view(page) == [0, 150_000]
        page.select_option("#gpu", index=1)
        assert view(page) == [0, 130_000]


def test_a_job_begins_with_its_straggler_and_a_map_of_the_waits(cli, page_of, tmp_path):
    cluster.save(
        cluster.simulate(cluster.data_parallel, cluster.Fault(2, pause=20_000, step=1), noise=0), tmp_path / "job"
    )
    cli("report", "job")
    with page_of("report.html") as page:
        assert "rank 2, whose host is late" in page.inner_text(".verdict")
        tops = [page.locator(part).first.bounding_box()["y"] for part in (".verdict", ".map", "h2:text('Collectives')")]
        assert tops == sorted(tops) and tops[0] < 300
        assert page.locator(".map tbody th").all_inner_texts() == ["rank 0", "rank 1", "rank 2 (straggler)", "rank 3"]
        shares = page.locator(".map td").evaluate_all(
            "cells => cells.map(cell => +cell.style.getPropertyValue('--share'))"
        )
        assert shares == pytest.approx(
            [int(step == 1 and rank != 2) for rank in range(4) for step in range(4)], abs=0.05
        )
        assert len(set(styles(page, ".map tbody tr:first-child td", "backgroundColor")[:2])) == 2


def test_without_steps_the_map_counts_collectives(cli, page_of, tmp_path):
    ranks = cluster.simulate(cluster.data_parallel, cluster.Fault(3, pause=3000))
    for rank in ranks:
        rank.scene.ranges.clear()
    cli("report", cluster.save(ranks, tmp_path / "job"))
    with page_of("report.html") as page:
        assert page.get_by_role("heading", name="Time waited, by rank and collective").is_visible()
        assert page.locator(".map tbody th").all_inner_texts()[3] == "rank 3 (straggler)"


def test_a_sweep_marks_its_best_and_the_ties_and_has_eight_styles(cli, page_of):
    values = ("--set", "streams=1,2,3,4,5,6,7,8,9", "--env", "GPU_MAX_HW_QUEUES=16,32")
    cli("sweep", "overlap", "--backend", "sim", *values, "--to", "9s", "-o", "sweep")
    with page_of("sweep/report.html") as page:
        assert "Simulated" in page.inner_text(".origin") and "--to 9000.000ms" in page.inner_text(".about")
        best, ties = (page.locator(f"tr.{mark}").all_inner_texts() for mark in ("best", "ties"))
        assert len(best) == 1 and best[0].split()[1] in [
            row.split()[1] for row in ties
        ]  # queues beyond 9 change nothing
        chart = "figure:first-child"
        assert sorted(page.locator(f"{chart} text.label").all_text_contents()) == ["best", *["ties"] * len(ties)]
        for name in ("stroke", "strokeDasharray"):
            lines = styles(page, f"{chart} .series .line", name)
            assert len(set(lines)) == 8 and styles(page, f"{chart} .legend .line", name) == lines
        assert "The 8 fastest of 9 series" in page.inner_text(chart)


def test_a_workload_has_its_chart_in_the_units_of_the_terminal(cli, page_of):
    cli("run", "launch", "--backend", "sim", "--set", "streams=2,4", "-o", "launch")
    with page_of("launch/report.html") as page:
        assert "Wall time against streams" in page.inner_text("body") and "Simulated" in page.inner_text("body")
        labels = page.locator("figure .axis text").all_text_contents()
        assert "10.0 µs" in labels and not any("e+" in label or label.startswith("0.0") for label in labels)


@only_in_chromium
def test_a_phone_fits_the_page_and_scrolls_it_over_a_chart(cli, save, page_of):
    cli("compare", save(hostile()), trace := save(pipeline()), "--html", "compare.html")
    cli("report", trace)
    for file in ("report.html", "compare.html"):
        with page_of(file, **PHONE) as page:
            assert page.evaluate("document.documentElement.scrollWidth") == 390
            assert page.evaluate("[...document.querySelectorAll('.listing')].every(one => one.scrollWidth <= 360)")
            assert min(button.bounding_box()["height"] for button in page.locator("button:visible").all()) >= 44
            assert page.locator(".panel").first.locator(".axis-row div span").count() >= 3
            assert "Tap to select" in page.inner_text("#help") and "shift-drag" not in page.inner_text("#help")
            assert page.locator(".lane .ink").first.bounding_box()["width"] > 270
            assert file == "report.html" or page.evaluate("document.documentElement.scrollHeight") < 6000
            page.locator(".lane .ink").first.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
            before, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
            top = page.locator(".lane .ink").first.bounding_box()["y"] + 5
            for kind, down in (("touchStart", 0), *(("touchMove", 20 * step) for step in range(1, 9))):
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": top + down}]})
            page.wait_for_function(f"() => scrollY < {before - 50}")


@only_in_chromium
def test_the_page_follows_a_dark_theme(cli, save, page_of):
    cli("report", save(pipeline()))
    for scheme, dark in (("light", False), ("dark", True)):
        with page_of("report.html", color_scheme=scheme) as page:
            page_red, text_red = (
                int(styles(page, "body", name)[0][4:].split(",")[0]) for name in ("backgroundColor", "color")
            )
            assert (page_red < 60, text_red > 200) == (dark, dark)


def test_a_notebook_shows_the_answers_and_a_timeline(save, page_of, tmp_path):
    cell = hipstream_trace.load(save(hostile())).select(range=HOSTILE)._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{cell}{cell}", encoding="utf-8")
    with page_of("notebook.html") as page:
        assert "Copy overlap" in page.inner_text("table") and page.locator("img, b").count() == 0
        for frame in page.frames[1:]:
            frame.wait_for_selector("#timeline[data-from]")
            assert ink(frame) == pytest.approx([70 / 150] * 2, abs=0.01)
            frame.press(".panel", "+")
            assert view(frame) == [37_500, 112_500]
            assert frame.evaluate("document.documentElement.scrollHeight <= innerHeight")
        assert len(page.frames) == 3


def test_a_report_without_work_has_no_timeline(cli, save, page_of):
    cli("report", save(pipeline()), "--from", "5s")
    with page_of("report.html") as page:
        assert "no_gpu_work" in page.inner_text("body") and not page.locator("#timeline, script").count()
