"""Copies from one GPU to another."""

import pytest

from tests.support.programs import about, causes, predicted
from tests.support.scene import GPU, Scene, handle

FORMS = ["csv", "json", "rocpd", "kineto", "nsight"]


def in_turn(peer):
    """Four streams each issue a copy of 1 ms at once, and the copies run one after the other."""
    scene = Scene()
    for number in range(4):
        scene.copy(
            "d2d", 10 + 1002 * number, 1010 + 1002 * number, 1 + number, call=(2 * number, 2 * number + 1), peer=peer
        )
    return scene


@pytest.mark.parametrize("form", FORMS)
def test_copies_to_one_peer_share_its_link(load, form):
    trace = load(in_turn(GPU + 1), form)
    assert trace.copies["peer_device"].tolist() == [GPU + 1] * 4
    assert causes(trace) == [("copy_engine", "proven")] and predicted(trace, streams=4, queues=4) == about(4006)
    assert load(in_turn(GPU), form).copies["peer_device"].isna().all()


def test_each_pair_of_gpus_has_a_link_of_its_own(load):
    scene = Scene()
    for number, peer in enumerate((GPU + 1, GPU + 2)):
        scene.copy("d2d", at := 10 + 1020 * number, at + 1000, 1 + number, call=(at - 6, at - 4), peer=peer)
        scene.call("hipDeviceSynchronize", at - 3, at + 1004)
    assert predicted(load(scene, "kineto"), without="host_sync") == about(1015)


@pytest.mark.parametrize("form", ["csv", "rocpd"])
def test_a_model_that_is_split_over_two_gpus_is_one_chain(load, form):
    """The copy between them is on the receiving GPU's stream. With kernels twice as fast, 2 + 0.2 + 2 ms take 2.2."""
    scene = Scene()
    scene.kernel(10, 2010, 1, call=(0, 4))
    scene.call("hipEventRecord", 5, 6, event="0xe1", stream=handle(1))
    scene.call("hipStreamWaitEvent", 7, 8, event="0xe1", stream=handle(2))
    scene.copy("d2d", 2014, 2214, 2, call=(9, 12), api="hipMemcpyPeerAsync")
    scene.kernel(2216, 4216, 2, call=(14, 18), device=GPU + 1)
    trace = load(scene, form)
    assert predicted(trace, speedup="work=2") == about(2206) and causes(trace) == []
