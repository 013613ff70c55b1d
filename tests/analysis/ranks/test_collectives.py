import json

import pytest

import hipstream_trace
from tests.support import perfetto
from tests.support.cluster import BYTES, Fault, data_parallel, grid, interleaved, save, sharded, simulate
from tests.support.scene import Scene
from tests.support.tools import subset


@pytest.fixture
def analyze(cli, tmp_path):
    return lambda ranks, *words: cli("analyze", save(ranks, tmp_path / "job"), "--json", *words).json


def warned(analysis):
    return {warning["code"]: warning for warning in analysis["warnings"]}


def test_bytes_and_bandwidths_are_those_of_nccl_tests(analyze):
    def shape(rank):
        for kind in ("allreduce", "_allgather_base", "_reduce_scatter_base", "all_to_allv", "broadcast"):
            rank.needs((yield from rank.collective(kind)))

    found = analyze(simulate(shape, Fault(1, pause=1000), steps=2, noise=0))["collectives"]
    rate = BYTES / 200e-6
    factors = {"allreduce": 1.5, "allgather": 0.75, "reduce_scatter": 0.75, "all_to_all": 0.75, "broadcast": 1}
    assert {total["kind"]: total["bus_bytes_per_second"] / rate for total in found} == factors
    assert found[0] == {
        **{"group": "g4", "ranks": [0, 1, 2, 3], "kind": "allreduce", "count": 2, "unmatched": 0, "bytes": 2 * BYTES},
        **{"total_ns": 7_600_000, "wait_ns": 6_000_000, "transfer_ns": 1_600_000},
        **{"algorithm_bytes_per_second": rate, "bus_bytes_per_second": 1.5 * rate},
    }


def test_groups_that_share_a_name_stay_apart(analyze):
    found = analyze(simulate(grid))["collectives"]
    assert sorted((total["ranks"], total["count"]) for total in found) == [
        ([0, 1], 16),
        ([0, 2], 4),
        ([1, 3], 4),
        ([2, 3], 16),
    ]


def test_a_batch_of_sends_and_receives_counts_its_time_once(analyze):
    found = analyze(simulate(interleaved, steps=1))
    (total,) = found["collectives"]
    assert (total["kind"], total["count"], total["bytes"]) == ("send_recv", 36, 36 * BYTES)
    assert total["total_ns"] == total["wait_ns"] + total["transfer_ns"] == found["metrics"]["comm_ns"]
    assert total["bus_bytes_per_second"] == pytest.approx(BYTES / 50e-6, rel=1e-4)


def cut(rank, kept):
    """Its trace ends after that many collectives."""
    scene = rank.scene
    end = [kernel for kernel in scene.kernels if "nccl" in kernel.name][kept].correlation
    scene.kernels = [kernel for kernel in scene.kernels if kernel.correlation < end]
    scene.calls = [call for call in scene.calls if call.correlation < end]


@pytest.mark.parametrize(("known", "unmatched"), [("sequence", 2), ("steps", 3), ("nothing", 12)])
def test_a_rank_that_was_cut_short_is_never_paired_by_guesswork(analyze, known, unmatched):
    ranks = simulate(data_parallel, Fault(1, pause=3000))
    for rank in ranks:
        rank.scene.ranges *= known == "steps"
        for number, kernel in enumerate(kernel for kernel in rank.scene.kernels if kernel.arguments):
            kernel.arguments |= {"Seq": 50 + number} if known == "sequence" else {}
    cut(ranks[2], 10)
    found = analyze(ranks)
    warning = warned(found)["collectives_unmatched"]
    assert warning["count"] == found["collectives"][0]["unmatched"] == unmatched
    assert "in group g4, rank 2 has 10 and rank 0 has 12" in warning["message"]
    assert (found["straggler"] or {}).get("rank") == (None if known == "nothing" else 1)
    assert (found["processes"][0]["waited_ns"] is None) == (known == "nothing")


def test_the_longer_of_two_ragged_traces_is_no_straggler(analyze):
    def shape(rank):
        rank.slowdown = 1 + 0.1 * rank.number
        rank.host += 450 * (1 - rank.number)
        rank.compute(1), rank.needs((yield from rank.collective("allreduce", transfer=1)))
        yield from data_parallel(rank)

    ranks = simulate(shape, size=2, noise=0, steps=6)
    late = analyze(ranks)["straggler"]
    cut(ranks[0], 12)
    assert analyze(ranks)["straggler"] == late is None


def test_equal_counts_of_different_collectives_do_not_match(analyze):
    ranks = simulate(data_parallel, steps=1)
    next(kernel for kernel in ranks[3].scene.kernels if kernel.arguments).arguments["In msg nelems"] *= 2
    assert (
        "each of 4 ranks has 3, but they are not the same" in warned(analyze(ranks))["collectives_unmatched"]["message"]
    )


def test_a_sample_of_the_ranks_gives_no_bandwidth(cli, tmp_path):
    job = save(simulate(data_parallel, Fault(3, pause=3000))[:3], tmp_path / "job")
    found = cli("analyze", job, "--json").json
    expected = {"unmatched": 0, "transfer_ns": None, "bus_bytes_per_second": None}
    assert subset(found["collectives"][0], expected) == expected and list(warned(found)) == ["rank_missing"]
    assert "none among the ranks that were read" in cli("analyze", job).text


def test_a_lone_rank_does_not_know_its_waits(analyze):
    found = analyze(simulate(sharded)[:1])
    assert [(total["count"], total["wait_ns"]) for total in found["collectives"]] == [(24, None), (12, None)]
    assert found["processes"][0]["waited_ns"] is None and list(warned(found)) == ["lone_rank"]


def test_two_runs_in_one_folder_are_not_matched(cli, tmp_path):
    for name in ("a", "b"):
        save(simulate(data_parallel, Fault(1, pause=3000)), tmp_path / "runs" / name)
    assert cli("analyze", "runs", "--json").json["straggler"] is None


def test_a_stored_job_gives_what_its_files_give(cli, tmp_path):
    job = save(simulate(interleaved, Fault(2, slowdown=1.5)), tmp_path / "job")
    cli("ingest", job, "-o", "run")
    for words in ((), ("--from", "9ms")):
        raw, stored = (cli("analyze", trace, "--json", *words).json for trace in (job, "run"))
        assert raw["straggler"]["rank"] == 2
        assert all(raw[key] == stored[key] for key in ("straggler", "collectives", "processes"))


def test_a_file_that_fuses_the_ranks_is_several_processes(cli, tmp_path):
    job, events = save(simulate(interleaved, Fault(2, slowdown=1.5)), tmp_path / "job"), []
    for rank, file in enumerate(sorted(job.rglob("*.json"))):
        own = json.loads(file.read_text(), parse_float=str)["traceEvents"]
        events += [event | {"args": event["args"] | {"rank": rank}} for event in own]
    (tmp_path / "fused.json").write_text(json.dumps({"traceEvents": events}))
    apart, fused = (cli("explain", trace, "--json").json for trace in (job, "fused.json"))
    assert fused["straggler"] == apart["straggler"] and [device["rank"] for device in fused["devices"]] == [0, 1, 2, 3]
    assert "straggler" in [finding["cause"] for finding in fused["findings"]]


def test_the_gpus_of_one_process_are_matched_too(cli, save):
    scene = Scene()
    for step in range(4):
        for device, length in ((2, 400), (3, 900)):
            at = 1100 * step + device
            scene.kernel(at + 10, at + 10 + length, device, call=(at, at + 0.4), device=device)
            scene.kernel(
                at + 11 + length,
                1100 * step + 1000,
                device,
                call=(at + 0.5, at + 0.9),
                device=device,
                name="ncclKernel",
            )
    assert "Straggler GPU 3 of process 100, whose kernels take longer" in cli("analyze", save(scene)).text


def test_every_output_says_rank(cli, tmp_path):
    job = save(simulate(grid, Fault(1, pause=9000, step=2), steps=6), tmp_path / "job")
    for words in (("analyze",), ("explain",), ("check", "busy_share > 99%", "--each")):
        text = cli(words[0], job, *words[1:]).text
        assert "rank 1" in text and "process 10" not in text, words
    assert "Process GPU span busy exposed comm waited caused rank 0" in cli("analyze", job).text


def test_the_timeline_links_the_members_of_a_collective(cli, tmp_path):
    cli("export", save(simulate(grid, steps=1), tmp_path / "job"), "-o", "job.pftrace")
    with perfetto.loaded(tmp_path / "job.pftrace") as query:
        gpu_of = "(select name from track where id = (select parent_id from track where id = {}.track_id))".format
        links = query(
            f"select {gpu_of('a')} as one, {gpu_of('b')} as other from flow join slice a on a.id = slice_out "
            "join slice b on b.id = slice_in where a.category = 'gpu'"
        )
    pairs = sorted("".join(sorted(name[-1] for name in link)) for link in links)
    assert pairs == [*["01"] * 4, "02", "13", *["23"] * 4]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("void vllm::cross_device_reduce_1stage<__half, 8>(vllm::RankData*)", "allreduce"),
        ("_ZN5aiter26cross_device_reduce_2stageI14__hip_bfloat16Li8EEEvPNS_8RankDataE", "allreduce"),
        ("void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)", "allreduce"),
        ("void quickreduce::allreduce_prototype_twoshot<Codec>(half const*)", "allreduce"),
        ("void flashinfer::trtllm_allreduce_fusion::allreduce_fusion_kernel_oneshot_lamport<1>(int)", "allreduce"),
        ("void deep_ep::internode_ll::dispatch<true, 3>(void*)", "all_to_all"),
        ("EpCombineIntraNodeKernel_bf16", "all_to_all"),
        ("ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclWorkElem)", None),
    ],
)
def test_custom_kernels_are_communication(cli, save, name, kind):
    scene = Scene()
    scene.kernel(10, 50, call=(0, 1), name=name)
    found = cli("analyze", save(scene), "--json").json
    assert (found["metrics"]["comm_ns"], found["collectives"][0]["kind"]) == (40_000, kind)


@pytest.mark.parametrize(("length", "suggested"), [(10, False), (100, True)])
def test_heavy_kernels_that_only_look_like_communication_suggest_comm(cli, save, length, suggested):
    scene = Scene()
    scene.kernel(10, 1000, call=(0, 1), name="void reduce_kernel<allreduce_op>(ncclComm*)")
    scene.kernel(1000, 1000 + length, call=(2, 3), name="my_all_reduce(float*)")
    text = cli("analyze", trace := save(scene)).text
    assert ("add --comm 'all_reduce'" in text) == suggested
    found = cli("analyze", trace, "--json", "--comm", "my_all_reduce").json
    assert found["collectives"][0]["total_ns"] == 1000 * length and not found["warnings"]


def test_a_collective_on_the_copy_engines_is_one_collective(cli, save):
    scene, marked = (
        Scene(),
        {"Collective name": "_allgather_base", "External id": 5, "Out msg nelems": 8, "dtype": "BFloat16"},
    )
    for at, name in enumerate(("batchMemOp", "copyBufferBatch", "batchMemOp")):
        scene.kernel(100 * at + 10, 100 * at + 30, call=(at, at + 0.5), name=f"__amd_rocclr_{name}", arguments=marked)
    found = cli("analyze", save(scene, "kineto"), "--json").json
    assert (found["metrics"]["comm_ns"], found["metrics"]["copy_count"]) == (60_000, 0)
    assert [(total["count"], total["bytes"], total["total_ns"]) for total in found["collectives"]] == [(1, 16, 220_000)]


def test_the_public_traces_of_other_kinds_of_communication(public_traces):
    assert round(hipstream_trace.load(public_traces / "kineto-b200-custom-comm").metrics()["comm_ns"], -4) == 2_140_000
    assert hipstream_trace.load(public_traces / "kineto-mi300x-sdma-comm").metrics()["comm_overlap"] > 0.99
