"""The timeline of the HTML pages: its pixels, and what the mouse, the keyboard and the address do to it."""

import pytest

from hipstream_trace.analysis.render.html import timelines
from tests.support import cluster
from tests.support.browser import FIREFOX, ink, view
from tests.support.scene import Scene, pipeline, serial
from tests.support.tools import FIXTURES


def sparse():
    """For 30 ms, two streams take turns and are 12% and 16% busy. After a pause, stream 1 runs for 1 ms."""
    scene = Scene()
    for at in range(0, 30_000, 25):
        scene.kernel(at, at + 3, 1)
        scene.kernel(at + 10, at + 14, 2)
    scene.kernel(39_000, 40_000, 1)
    return scene


def window(first_us, last_us):
    return f"#from={1000 * first_us}&to={1000 * last_us}"


@pytest.mark.parametrize("summarised", [False, True])
def test_ink_follows_the_busy_share_at_every_zoom(cli, save, page_of, monkeypatch, summarised):
    monkeypatch.setattr(timelines, "OPERATIONS", 10 if summarised else 10_000)
    cli("report", save(sparse(), "csv"))
    shares = {
        (0, 40_000): [0.115, 0.12],
        (5000, 10_000): [0.12, 0.16],
        (31_000, 38_000): [0, 0],
        (38_000, 40_000): [0.5, 0],
    }
    for times, busy in (shares if summarised else shares | {(100, 200): [0.12, 0.16], (100, 103): [1, 0]}).items():
        with page_of("report.html", window(*times)) as page:
            assert ink(page) == pytest.approx(busy, abs=0.012)
            assert ink(page, ".strip") == pytest.approx([sum(busy)] * 2, abs=0.012)
            assert float(page.inner_text(".strip small").split()[0]) == pytest.approx(sum(busy), abs=0.012)
            assert ("--from and --to" in page.inner_text(".resolution")) == summarised


def test_the_public_traces_are_as_pale_as_they_are_idle(cli, page_of, public_traces):
    cli("report", trace := public_traces / "wave2d-sync")
    streams = cli("analyze", trace, "--json").json["devices"][0]["streams"]
    with page_of("report.html", device_scale_factor=2) as page:
        assert ink(page) == pytest.approx([stream["utilisation"] for stream in streams], abs=0.005)


def test_streams_that_share_a_row_count_once_there_and_twice_at_once(cli, save, page_of):
    scene = Scene()
    for stream in range(1, 41):
        scene.kernel(0, 1000 if stream < 24 else 500, stream)
    cli("report", save(scene, "csv"))
    with page_of("report.html") as page:
        assert ink(page)[-1] == pytest.approx(0.5, abs=0.01)
        assert page.locator(".strip small").all_inner_texts() == ["31.50 on average"] * 2


def test_a_tooltip_names_the_stream_the_queue_the_call_and_the_site(cli, save, page_of):
    scene = Scene()
    scene.range("forward", 0, 8)
    scene.frame("train.py(12): step", 0, 8)
    scene.operator("aten::mm", 1, 7)
    scene.kernel(10, 50, 3, call=(2, 4), queue=5, name="gemm")
    for form, words in (("rocpd", ["queue 5", "range forward"]), ("kineto", ["train.py(12): step, aten::mm"])):
        cli("report", save(scene, form))
        with page_of("report.html") as page:
            page.hover(".lane .ink")
            tip = page.inner_text("#tooltip")
            assert all(word in tip for word in ["gemm", "40.0 µs", "stream 3", "launched by hipLaunchKernel", *words])


def test_a_band_is_labelled_and_survives_zooming_which_never_leaves_the_trace(cli, save, page_of):
    cli("report", save(serial()))
    with page_of("report.html") as page:
        page.get_by_role("button", name="Show in timeline").first.click()
        for key in ("+", "ArrowLeft", "-", "-", "-", "ArrowLeft"):
            page.keyboard.press(key)
            assert page.inner_text(".band-label").startswith("host_sync")
        band, lane = (page.locator(part).first.bounding_box() for part in (".band", ".lane .ink"))
        assert view(page) == [0, 150_000] and page.inner_text(".axis-row div span") == "0 ns"
        # It is the synchronize, which starts before the first operation.
        assert band["x"] + band["width"] - lane["x"] == pytest.approx(74 / 150 * lane["width"], abs=1)
        assert page.inner_text(".band-label").endswith("76.0 µs")


def test_the_mouse_and_the_keyboard_zoom_pan_and_step_through_operations(cli, save, page_of):
    cli("report", save(pipeline()))
    with page_of("report.html") as page:
        page.focus(".panel")
        page.keyboard.press("+")
        assert view(page) == [32_500, 97_500]
        page.keyboard.press("ArrowRight")
        assert view(page) == [45_500, 110_500]
        for key in "0nnnnnnnp":
            page.keyboard.press(key)
        assert "10.0 µs at 80 µs\nstream 2" in page.inner_text("#tooltip") and page.is_visible(".chosen")
        lane = page.locator(".lane .ink").first.bounding_box()
        page.mouse.move(lane["x"] + lane["width"] / 2, lane["y"])
        page.mouse.down()
        page.mouse.move(lane["x"] + lane["width"] * 0.75, lane["y"])
        page.mouse.up()
        assert view(page) == pytest.approx([65_000, 97_500], abs=200)
        # Playwright's two clicks make no double click in Firefox.
        page.dispatch_event(".panel", "dblclick") if FIREFOX else page.dblclick(".lane .ink")
        assert view(page) == [0, 130_000]


def test_steps_are_shown_and_the_critical_path_on_request(cli, save, page_of):
    cli("report", save(pipeline()), "--steps", "step")
    with page_of("report.html") as page:
        assert page.locator(".over .step").count() == 1 and not page.is_visible(".path")
        page.check("#path")
        assert ink(page, ".path") == pytest.approx([1], abs=0.01)  # it tiles the span
        page.hover(".path .ink", position={"x": 20, "y": 5})
        assert page.inner_text("#tooltip").startswith("h2d")
        page.select_option("#step", label="step")
        assert view(page) == [0, 90_000]


def test_the_address_keeps_the_rank_and_the_zoom(cli, page_of, tmp_path):
    cluster.save(cluster.simulate(cluster.data_parallel, cluster.Fault(2, pause=3000)), tmp_path / "job")
    cli("report", "job")

    def shown(page):
        return page.input_value("#gpu"), page.inner_text("section:visible h2"), view(page), ink(page)

    with page_of("report.html") as page:
        assert page.locator("#gpu option").all_inner_texts()[0] == "rank 2"
        page.select_option("#gpu", "rank 1")
        page.get_by_role("button", name="Zoom in").click()
        chosen, fragment = shown(page), page.evaluate("location.hash")
        page.goto("about:blank")
        page.go_back()
        page.wait_for_selector("#timeline[data-from]")
        assert shown(page) == chosen and chosen[:2] == ("rank 1", "GPU 2 of rank 1")
    with page_of("report.html", fragment) as page:
        assert shown(page) == chosen
    with page_of("report.html", "#gpu=rank+9&from=5&to=x&band=toString&step=-1") as page:
        assert page.input_value("#gpu") == "rank 2" and view(page)[0] == 0


def test_a_chosen_step_follows_the_rank_whose_path_shows_its_wait_for_the_straggler(cli, page_of):
    cli("report", FIXTURES / "jobs" / "fsdp-host2")
    with page_of("report.html", "#gpu=rank+2&step=ProfilerStep%233&path=on") as page:
        page.select_option("#gpu", "rank 0")
        assert view(page) == pytest.approx([227e6, 456e6], rel=0.02)
        page.hover(".path .ink", position={"x": 200, "y": 5})
        assert page.inner_text("#tooltip").startswith("straggler")
        page.get_by_role("button", name="Reset").click()
        assert page.input_value("#step") == "" and view(page)[0] == 0
