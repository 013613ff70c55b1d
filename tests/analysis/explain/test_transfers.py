"""Copies that share a stream with kernels, and copies that are too small."""

import pytest

from tests.support.programs import (
    about,
    causes,
    finding,
    in_turn,
    predicted,
    synchronize,
)
from tests.support.scene import Scene


def test_hiding_copies_gains_no_more_than_they_take(load):
    found = finding(load(in_turn(streams=1, shape={})), "single_stream")
    assert found["lost_ns"] == found["gain_ns"] == about(3000) and "dealing" not in found["remedy"]


def test_chunks_that_come_down_again_may_be_independent(load):
    found = finding(load(in_turn(streams=1, up=100, down=100, shape={})), "single_stream")
    assert found["gain_ns"] == about(600, 0.02) and "over 4 streams gains 6.31 ms" in found["remedy"]  # 8.8 less 2.5


@pytest.mark.parametrize("stream", [0, 1, 2])
def test_an_unrelated_kernel_does_not_erase_a_finding(load, stream):
    scene = in_turn(streams=1)
    scene.kernel(-5, -4, stream, call=(-9, -8), name="other")
    assert finding(load(scene), "single_stream")["gain_ns"] == about(3000)


def test_two_causes_pay_only_together(cli, save, load):
    scene = in_turn(synchronize, streams=1)
    found = {found["cause"]: found for found in load(scene).explain()}
    assert sum(found[cause]["lost_ns"] for cause in ("host_sync", "single_stream")) == about(3020)
    assert all(part["gain_ns"] < 30_000 for part in found.values()) and found["host_sync"]["pays_with"] == [
        "single_stream"
    ]
    assert "pays only together with single_stream" in cli("explain", save(scene)).text


def pieces(length=7, size=4096, kernel_between=False):
    scene = Scene()
    for number in range(100):
        at = 4 + number * (length + 3 + 3 * kernel_between)
        scene.copy("h2d", at, at + length, call=(2 * number, 2 * number + 0.5), size=size)
        if kernel_between:
            scene.kernel(at + length + 1, at + length + 3, call=(2 * number + 1, 2 * number + 1.5))
    scene.kernel(at + length + 6, at + length + 506, call=(300, 301))
    return scene


def test_tiny_copies_are_to_be_batched(load):
    found = load(pieces()).explain()[0]
    assert (found["cause"], found["count"]) == ("small_transfers", 99) and found["remedy"].startswith("Batch them")
    # The first copy, 400 KB at 52 GB/s, and the kernel's launch 100 µs later, at which the host is still.
    assert predicted(load(pieces()), without="small_transfers,host_late") == about(7 + 8 + 6 + 500, 0.02)


@pytest.mark.parametrize(
    ("scene", "found"), [(pieces(390), True), (pieces(410), False), (pieces(kernel_between=True), False)]
)
def test_only_small_copies_in_a_row_can_be_batched(load, scene, found):
    assert ("small_transfers" in dict(causes(load(scene)))) == found


@pytest.mark.parametrize(("form", "size", "each_us"), [("csv", 1, 10), ("rocpd", 65_537, 10), ("rocpd", 65_536, 1.26)])
def test_a_copy_keeps_what_is_beyond_a_fixed_cost_unless_it_is_known_to_be_tiny(load, form, size, each_us):
    assert predicted(load(pieces(18, size), form), without="small_transfers") == about(18 + 99 * each_us + 6 + 500)


@pytest.mark.parametrize(("length", "blocks"), [(27, False), (29, True)])
def test_a_batch_of_blocking_copies_still_blocks_for_its_bytes(load, length, blocks):
    scene = Scene()
    for at in range(0, 2000, 100):
        scene.copy("h2d", at + 4, at + 4 + length, call=(at, at + 99), api="hipMemcpy")
    assert (predicted(load(scene, "csv"), without="small_transfers") > 1_500_000) == blocks


def test_all_uploads_first_on_one_stream_still_take_turns(load):
    scene = Scene()
    for number, kind in enumerate(["h2d", "h2d", "kernel", "kernel", "d2h", "d2h"]):
        times, call = (4 + 1001 * number, 1004 + 1001 * number), (number, number + 0.5)
        scene.kernel(*times, call=call) if kind == "kernel" else scene.copy(kind, *times, call=call)
    assert finding(load(scene), "single_stream")["gain_ns"] == about(2000)


def test_a_stream_with_many_copies_and_all_the_kernels_is_a_single_stream(load):
    scene = Scene()
    for at in (0, 20_000):
        for number in range(20):
            scene.copy(
                "h2d", at + 4 + 500 * number, at + 504 + 500 * number, call=(at / 400 + number, at / 400 + number + 0.5)
            )
        scene.kernel(at + 10_004, at + 20_004, call=(at / 400 + 21, at / 400 + 22))
    assert finding(load(scene), "single_stream")["gain_ns"] == about(10_000)


def test_tiny_downloads_do_not_make_chunks_independent(load):
    assert "dealing" not in finding(load(in_turn(streams=1, down=19, shape={})), "single_stream")["remedy"]
