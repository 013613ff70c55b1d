"""What lets a reader see a conclusion: the host's lanes, a job on one clock, the wait itself, and the breakdown."""

import pytest

from hipstream_trace.analysis.render.html import timelines
from tests.analysis.gates.test_where import training
from tests.support import cluster
from tests.support.browser import ink, only_in_chromium, view
from tests.support.scene import Scene, pipeline, serial
from tests.support.tools import FIXTURES

COLOUR_AT = """(canvas, shares) => shares.map(
    share => canvas.getContext("2d").getImageData(share * canvas.width, 1, 1, 1).data.slice(0, 3).join()
)"""


def line(page, name):
    """Its points, each as a time in µs and the label of the row that it is in."""
    (first, last), over = view(page), page.locator(f".over:has(.{name})").bounding_box()
    rows = [
        (row.bounding_box(), row.locator(".name").inner_text()) for row in page.locator(".row:has(.ink):visible").all()
    ]
    points = (map(float, point.split(",")) for point in page.get_attribute(f".{name}", "points").split())
    return [
        (
            round((first + x / over["width"] * (last - first)) / 1000),
            next(label for box, label in rows if 0 <= over["y"] + y - box["y"] < box["height"]),
        )
        for x, y in points
    ]


def test_the_host_has_lanes_and_a_selection_leads_to_its_launch_and_its_wait(cli, save, page_of):
    scene = serial()
    scene.range("chunk", 84.5, 114.5)
    scene.operator("aten::copy_", 84.5, 99.5)
    cli("report", save(scene, "kineto"))
    with page_of("report.html") as page:
        # Of the 150 µs, the synchronizes take 74 and 72.
        assert ink(page, ".host") == pytest.approx([30 / 150, 15 / 150, 3 / 150, 146 / 150], abs=0.01)
        lane = page.locator(".lane .ink").last
        lane.click(position={"x": lane.bounding_box()["width"] * 90 / 150, "y": 5})
        assert (line(page, "to-launch"), line(page, "to-awaited")) == (
            [(75, "calls"), (80, "stream 2")],
            [(74, "blocking"), (80, "stream 2")],
        )
        page.keyboard.press("n")
        assert line(page, "to-awaited") == [(100, "stream 2")] * 2 and "waited for Memcpy" in page.inner_text(
            "#tooltip"
        )


def test_a_call_that_neither_launches_nor_waits_is_drawn_if_it_is_slow(cli, save, page_of):
    scene = Scene()
    scene.kernel(10, 20, call=(0, 5))
    scene.call("hipModuleLoad", 30, 130)
    scene.call("hipModuleLoad", 140, 239)
    scene.kernel(260, 400, call=(250, 255))
    cli("report", save(scene))
    with page_of("report.html") as page:
        assert ink(page, ".host") == pytest.approx([110 / 400], abs=0.01)


def test_a_host_with_too_many_calls_keeps_the_longest_and_says_so(cli, save, page_of, monkeypatch):
    monkeypatch.setattr(timelines, "HOST_SPANS", 0)
    monkeypatch.setattr(timelines, "_LEAST_HOST_SPANS", 2)
    cli("report", save(serial()))
    with page_of("report.html") as page:
        assert page.locator(".host .name").all_inner_texts() == ["blocking"] and "lack 6 calls" in page.inner_text(
            ".resolution"
        )


def test_the_keyboard_goes_on_from_a_finding_and_back(cli, save, page_of):
    cli("report", save(serial()))
    with page_of("report.html") as page:
        page.get_by_role("button", name="Show in timeline").first.click()
        for key in "n+++":
            page.keyboard.press(key)
        zoomed = view(page)
        assert page.is_visible(".chosen") and "40.0 µs at 100 µs" in page.inner_text("#tooltip")
        for _ in range(4):
            page.keyboard.press("ArrowLeft")
        assert not page.locator(".chosen").count() and not page.is_visible("#tooltip")
        for _ in range(4):
            page.get_by_role("button", name="Back").click()
        assert view(page) == zoomed


def test_the_band_marks_the_whole_wait(cli, save, page_of):
    """Other work runs amid the second kernel's delay, and ends just before it."""
    (scene := Scene()).kernel(0, 100, 1)
    scene.kernel(9100, 9900, 2)
    scene.kernel(10_000, 20_000, 1)
    [finding] = cli("explain", path := save(scene), "--json").json["findings"]
    assert finding["worst_wait"] == {"start_ns": scene.origin + 100_000, "end_ns": scene.origin + 10_000_000}
    cli("report", path)
    with page_of("report.html", "#band=unknown") as page:
        band, lane = (page.locator(part).first.bounding_box() for part in (".band", ".lane .ink"))
        assert [band["x"] - lane["x"], band["width"]] == pytest.approx(
            [0.005 * lane["width"], 0.495 * lane["width"]], abs=1
        )


def test_the_worst_wait_of_a_real_trace_is_its_longest_gap(cli, public_traces):
    wait = cli("explain", public_traces / "json-mi350x-training", "--json").json["findings"][0]["worst_wait"]
    assert wait["end_ns"] - wait["start_ns"] == pytest.approx(2.62e9, rel=0.01)


def test_each_cause_has_its_own_colour_and_the_legend_names_it(cli, page_of):
    cli("report", FIXTURES / "pairs/tiles-sync.json.gz")
    with page_of("report.html", "#path=on") as page:
        colours = dict(
            page.locator("#kinds li:has(.striped)").evaluate_all(
                "all => all.map(li => [li.textContent, li.firstChild.style.backgroundColor])"
            )
        )
        assert {"host_sync", "single_stream"} <= colours.keys() and len(set(colours.values())) == len(colours)
        drawn = page.locator(".path .ink").evaluate(COLOUR_AT, [at / 100 for at in range(99)])
        assert colours["host_sync"][4:-1].replace(" ", "") in drawn


def test_a_late_rank_is_late_on_the_jobs_clock_and_the_path_goes_through_it(cli, page_of, tmp_path):
    ranks = cluster.simulate(cluster.data_parallel, cluster.Fault(2, pause=20_000), noise=0)
    cli("report", cluster.save(ranks, tmp_path / "job"))
    with page_of("report.html") as page:
        waiting = ink(page, ".collectives")
        assert waiting[2] < 0.2 and min(waiting[:2] + waiting[3:]) > 0.5
        assert page.locator(".panel .outside").first.bounding_box()["width"] > 100  # it starts after the others
        points = line(page, "job-path")
        assert (
            sum(
                end - start for (start, row), (end, _) in zip(points[::2], points[1::2], strict=True) if row == "rank 2"
            )
            > 75_000
        )
        page.locator(".map tbody tr").nth(1).locator("a").nth(2).click()
        page.wait_for_function("() => document.getElementById('gpu').value === 'rank 1'")
        first, last = view(page)
        assert page.evaluate("document.getElementById('step').selectedIndex") == 3 and 20e6 < last - first < 40e6
        page.locator(".collectives .ink").first.hover()
        assert page.inner_text("#tooltip").startswith("rank 0: waiting")


def test_two_programs_without_marks_are_aligned_on_their_loops(cli, page_of, public_traces):
    cli("compare", public_traces / "wave2d-sync", public_traces / "wave2d-async", "--html", "page.html")
    with page_of("page.html") as page:
        page.select_option("#step", label="step 200")
        starts = [panel.locator(".step").first.bounding_box()["x"] for panel in page.locator(".panel").all()]
        assert starts[0] == pytest.approx(starts[1], abs=1) and view(page)[1] - view(page)[0] < 200_000


def test_the_roofline_has_a_point_for_each_shape_below_its_roof(cli, page_of):
    cli("report", FIXTURES / "breakdown/awkward.json.gz")
    with page_of("report.html") as page:
        product, add = (
            [float(point.get_attribute(name)) for name in ("cx", "cy")]
            for point in page.locator(".roofline g circle").all()
        )
        (x0, y0), (x1, level), _ = (
            map(float, point.split(",")) for point in page.get_attribute(".roof", "points").split()
        )
        decade = (216 - 12) / 5  # from 0.01 to 1,000 TFLOP/s
        assert 10 ** ((level - product[1]) / decade) == pytest.approx(0.136, abs=0.003)
        assert 10 ** ((y0 + (level - y0) * (add[0] - x0) / (x1 - x0) - add[1]) / decade) == pytest.approx(
            0.911, abs=0.01
        )
        assert "gemm" in page.inner_text("figure:has-text('GPU time by category')")


def bars(page, title):
    """By label: where its painted part begins and ends, as shares of the width."""
    return page.locator(f"figure:has-text('{title}') .bars > div").evaluate_all(
        """all => Object.fromEntries(all.map(bar => {
            const {left, width} = bar.getBoundingClientRect();
            const parts = [...bar.querySelectorAll(":scope > :not(.color-8)")];
            const ends = [parts[0].getBoundingClientRect().left, parts.at(-1).getBoundingClientRect().right];
            return [bar.previousElementSibling.textContent, ends.map(x => Math.round(100 * (x - left) / width) + 0)];
        }))"""
    )


def test_the_waterfall_leads_from_base_to_new(cli, save, page_of):
    cli("compare", save(training(3, 100)), save(training(3, 300)), "--html", "page.html")
    with page_of("page.html") as page:
        assert bars(page, "from BASE to NEW") == {
            "BASE": [0, 83],
            "attention": [83, 100],
            "idle": [83, 100],
            "NEW": [0, 83],
        }


def test_a_prediction_shows_traced_untraced_and_fixed(cli, page_of):
    trace = FIXTURES / "untraced/resnet18-training/before-plain-1.json.gz"
    told = cli("predict", trace, "--graph", "--html", "page.html", "--json").json
    with page_of("page.html") as page:
        ends = [end for _, end in bars(page, "at least").values()]
        assert ends == pytest.approx(
            [100 * told[key] / told["recorded_ns"] for key in ("recorded_ns", "baseline_high_ns", "high_ns")], abs=1
        )
        assert page.locator(".panel").count() == 3


def test_a_late_rank_stays_late_beside_its_prediction(cli, page_of):
    cli("predict", FIXTURES / "jobs/fsdp-host2", "--without", "straggler", "--as-traced", "--html", "page.html")
    with page_of("page.html") as page:
        assert view(page) == pytest.approx([0, 912e6], rel=0.02)


def test_a_window_invents_no_gain(cli, page_of):
    window = "--from", "20ms", "--to", "40ms"
    cli(
        "predict",
        FIXTURES / "pairs/train-item-pageable-loader.json.gz",
        *window,
        "--without",
        "host_sync",
        "--html",
        "p.html",
    )
    with page_of("p.html") as page:
        assert "--from 20" in page.inner_text(".about") and not page.get_by_role("cell", name="wall time").count()


def test_steps_are_no_moved_ranges_and_one_sample_is_no_percentage(cli, save):
    def stepped(latency_us):
        scene = Scene()
        for step in range(2):
            scene.range(f"ProfilerStep#{step}", 10 * step, 10 * step + 9)
            scene.kernel(
                latency_us + 20 + 100 * step,
                latency_us + 120 + 100 * step + latency_us,
                call=(10 * step, 10 * step + 2),
            )
        return save(scene)

    done = cli("compare", stepped(0), stepped(50))
    assert "Ranges that moved" not in done.text and "launch_latency_p50 20.0 µs 70.0 µs 1 sample" in done.text


@only_in_chromium
def test_paper_keeps_the_colours_and_a_page_without_scripts_says_why(cli, save, browser, page_of, tmp_path):
    cli("report", save(pipeline()))
    with page_of("report.html") as page:
        page.emulate_media(media="print")
        assert page.locator("#kinds i").first.evaluate("mark => getComputedStyle(mark).printColorAdjust") == "exact"
    page = browser.new_page(java_script_enabled=False)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.is_visible("noscript p") and not page.is_visible("#timeline")
