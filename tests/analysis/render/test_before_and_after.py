"""The page of `compare --html` and `predict --html`, in headless Chromium."""

import pytest

from hipstream_trace.analysis.model.units import duration
from tests.support import programs
from tests.support.browser import ink, view
from tests.support.jobs import repeats
from tests.support.scene import Scene
from tests.support.tools import FIXTURES


def rows(page, table):
    return [row.split("\t") for row in page.locator(f"{table} tbody tr").all_inner_texts()]


def stepping(first_us, kernel_us, kernels=1, numbers=range(3)):
    scene = Scene()
    for step in numbers:
        at = first_us + 100 * step if step else 0
        scene.range(f"ProfilerStep#{step}", at, at + 99)
        for number in range(kernels):
            start = at + 10 + number * kernel_us
            scene.kernel(start, start + kernel_us, call=(at + 1 + number, at + 2 + number), name=f"k{number}")
    return scene


def test_it_names_both_sides_and_ranks_what_got_better_or_worse(cli, save, page_of):
    slow, fast = save(programs.in_turn(programs.synchronize)), save(programs.in_turn(streams=1, kernel=1500))
    for base, new, good, bad, verdict in (
        (slow, fast, ".better", ".worse", "PASS"),
        (fast, slow, ".worse", ".better", "FAIL"),
    ):
        cli("compare", base, new, "--html", "page.html", "--to", "1s")
        with page_of("page.html") as page:
            assert page.locator(".about dd").all_inner_texts() == [str(base), str(new), "--to 1000.000ms"]
            assert page.inner_text(".verdict").startswith(verdict) and not page.locator(".origin").count()
            assert [row[0] for row in rows(page, good)] == ["compute time", "wall time"] and not rows(page, bad)
            assert rows(page, good)[0][3] == ("▼ -25.0%" if base == slow else "▲ +33.3%")
            changes = {row[0]: row[1] for row in rows(page, ".findings")}
            assert changes["host_sync"] == ("went" if base == slow else "came")
            assert page.get_by_role("cell", name="work", exact=True).is_visible()
            assert page.get_by_role("cell", name="span", exact=True, include_hidden=True).count() == 0


def test_the_timelines_share_a_scale_and_a_zoom_and_align_on_a_step(cli, save, page_of):
    cli("compare", save(stepping(300, 50)), save(stepping(0, 20)), "--html", "page.html")
    with page_of("page.html") as page:
        assert view(page) == [0, 550_000] and ink(page) == pytest.approx([150 / 550, 60 / 550], abs=0.005)
        assert page.locator(".lane small").all_inner_texts() == ["27.3%", "27.3%"]  # each of its own span
        page.select_option("#step", label="ProfilerStep#2")
        assert view(page) == [450_000, 550_000] and ink(page) == pytest.approx([0.5, 0.2], abs=0.005)
        page.locator(".panel").last.press("+")
        page.locator(".panel").last.press("ArrowRight")
        page.locator(".panel").last.press("ArrowRight")
        assert view(page) == [495_000, 545_000] and ink(page) == pytest.approx([0.9, 0.3], abs=0.005)
        page.locator(".panel").last.press("0")
        assert not any(tick.startswith("-") for tick in page.locator(".axis-row span").all_inner_texts())


@pytest.mark.parametrize(("ends", "listed"), [((299, 300, 301), True), ((280, 300, 320), False)])
def test_a_change_within_the_spread_of_the_repeats_is_left_out(cli, page_of, tmp_path, ends, listed):
    base, new = repeats(tmp_path / "base", ends), repeats(tmp_path / "new", [end - 10 for end in ends])
    cli("compare", base, new, "--html", "page.html")
    with page_of("page.html") as page:
        assert ("wall time" in [row[0] for row in rows(page, ".better")]) == listed


def test_a_cut_list_of_kernels_says_so(cli, save, page_of):
    cli("compare", save(stepping(0, 5, 12)), new := save(stepping(0, 6, 12)), "--html", "page.html")
    cli("report", new)
    for file, words in (("page.html", "5 of the 12 kernels that changed"), ("report.html", "10 longest of 12 kernels")):
        with page_of(file) as page:
            assert words in page.inner_text("body")


def test_the_banner_says_which_side_is_simulated_and_nothing_is_called_better(cli, save, page_of):
    cli("run", "overlap", "--backend", "sim", "-o", "model")
    cli("compare", save(programs.in_turn()), "model", "--html", "page.html")
    with page_of("page.html") as page:
        assert page.inner_text(".origin").startswith("BASE is a real recording. NEW is simulated")
        assert "no GPU ran" not in page.inner_text("body") and not page.locator(".better, .worse").count()


def test_a_selection_that_matches_nothing_still_gives_a_page(cli, save, page_of):
    assert cli("compare", *[save(programs.in_turn())] * 2, "--range", "absent", "--html", "page.html").status == 3
    with page_of("page.html") as page:
        assert "no range is called 'absent'" in page.inner_text(".verdict")


@pytest.mark.parametrize("more", [(), ("-o", "predicted"), ("--from", "3.005ms")])
def test_a_prediction_shows_its_range_and_its_assumptions(cli, save, page_of, more):
    trace = save(programs.in_turn(programs.synchronize))
    told = cli("predict", trace, "--without", "host_sync", "--html", "page.html", "--json", *more).json
    recorded, predicted, low, high = (duration(told[f"{key}_ns"]) for key in ("recorded", "predicted", "low", "high"))
    with page_of("page.html") as page:
        assert f"{predicted} ({low} to {high})" in page.inner_text(".verdict")
        assert all(words in page.inner_text("body") for words in told["assumptions"]) and told["assumptions"]
        assert page.inner_text(".origin").startswith("BASE is a real recording. NEW is predicted")
        assert ["wall time", recorded, predicted] in [row[:3] for row in rows(page, ".better")]
        assert "PASS" not in page.inner_text("body") and page.locator(".panel").count() == 2


def test_a_predicted_run_keeps_its_event_waits_and_so_invents_no_finding(cli, page_of):
    cli("predict", FIXTURES / "jobs" / "fsdp-host2", "--without", "straggler", "--html", "page.html")
    with page_of("page.html") as page:
        left = {row[0] for row in rows(page, ".findings") if row[1] != "went"}
        assert "only in NEW" not in page.inner_text("body")
    healthy = cli("explain", FIXTURES / "jobs" / "fsdp-healthy", "--json").json["findings"]
    # A little of the pauses remains, and so do the recording's unexplained waits.
    assert {"exposed_comm"} <= left - {"host_late", "unknown"} <= {finding["cause"] for finding in healthy}


def test_a_page_needs_a_change(cli, save):
    done = cli("predict", save(programs.in_turn()), "--html", "page.html")
    assert done.status == 2 and "--html shows the timeline of one change" in done.text


def test_steps_are_paired_by_name_and_unequal_counts_leave_the_totals_out(cli, save, page_of):
    cli("compare", save(stepping(0, 50)), save(stepping(0, 50, numbers=(1, 2))), "--html", "page.html")
    with page_of("page.html") as page:
        assert page.locator("#step option").all_inner_texts()[1:] == ["ProfilerStep#1", "ProfilerStep#2"]
        assert "different numbers of steps" in page.inner_text("body") and "wall" not in page.inner_text(".better")
        assert page.locator(".outside").count() == 1


def test_a_finding_that_a_trace_could_not_show_did_not_go(cli, save, page_of):
    blind = programs.in_turn(programs.synchronize)
    blind.calls.clear()
    cli("compare", save(programs.in_turn(programs.synchronize)), save(blind), "--html", "page.html")
    with page_of("page.html") as page:
        assert ["host_sync", "cannot tell"] in [row[:2] for row in rows(page, ".findings")]
