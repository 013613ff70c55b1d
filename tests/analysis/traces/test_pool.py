import os
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import pytest

from hipstream_trace import TraceError
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.analysis.traces.search import open_trace_set
from tests.support import cluster, writers
from tests.support.scene import pipeline, serial


@dataclass(frozen=True)
class KillsItsFirstReader:
    source: object
    marker: Path
    container: str = "rocpd"
    name: str = "killer"

    def size(self):
        return self.source.size()

    def read(self, only=None):
        if not self.marker.exists():
            self.marker.touch()
            os._exit(1)
        return self.source.read(only)


def job_of(ranks, folder):
    for rank in range(ranks):
        writers.rocpd(
            (pipeline if rank % 3 else serial)(host=f"node{rank // 8}", pid=rank % 8 + 1, rank=rank),
            folder / f"node{rank // 8}",
        )
    return folder


def with_a_killer(job, pool, marker):
    sources = list(job.sources)
    sources[len(sources) // 2] = KillsItsFirstReader(sources[len(sources) // 2], marker)
    return replace(job, sources=sources, pool=pool)


def test_processes_give_the_serial_result(cli, tmp_path):
    expected = cli("analyze", job := job_of(5, tmp_path / "job"), "--json", "--jobs", "1").json
    assert cli("analyze", job, "--json", "--jobs", "2").json == expected
    cli("ingest", job, "-o", "run", "--jobs", "2")
    assert cli("analyze", "run", "--json").json == expected


def test_workers_find_the_same_straggler_and_findings(cli, tmp_path):
    job = cluster.save(cluster.simulate(cluster.grid, cluster.Fault(2, pause=3000)), tmp_path / "job")
    expected = cli("explain", job, "--json", "--jobs", "1").json
    assert expected["straggler"]["rank"] == 2 and cli("explain", job, "--json", "--jobs", "2").json == expected


def test_a_killed_process_is_a_clear_error(tmp_path):
    with pytest.raises(TraceError, match="fewer --jobs"):
        summary.summarise(with_a_killer(open_trace_set([job_of(2, tmp_path / "job")]), Pool(2), tmp_path / "killed"))


def test_a_job_on_a_cluster_that_loses_a_worker(cli, tmp_path):
    distributed = pytest.importorskip("distributed")
    job = open_trace_set([job_of(16, tmp_path / "job")])
    expected = summary.summarise(job)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        pool = Pool(scheduler=cluster.scheduler_address)
        assert summary.summarise(with_a_killer(job, pool, tmp_path / "killed")) == expected
        assert cli("ingest", "job", "-o", "run", "--scheduler", cluster.scheduler_address).status == 0
    assert (tmp_path / "killed").exists() and len(expected.processes) == 16
    assert cli("analyze", "run", "--json").json["devices"] == msgspec.to_builtins(expected.devices)
