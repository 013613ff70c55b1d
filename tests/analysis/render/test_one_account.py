"""The page's lane, Perfetto's lane, the table of the critical path and the findings all give the same times."""

import gzip
import json
import re
from base64 import b64decode
from collections import Counter

import pytest

from hipstream_trace.analysis.model.work_kinds import KINDS
from tests.support import perfetto
from tests.support.tools import FIXTURES

OWN = ["pairs/tiles-sync.json.gz", "pairs/chunks-1-stream.json.gz", "pairs/chunks-null.json.gz", "jobs/fsdp-host2"]
LANES = "SELECT track_id, name, sum(dur) AS ns FROM slice WHERE category = 'critical_path' GROUP BY 1, 2"


def lanes_of_the_page(page):
    data = re.search(r'<script id="data"[^>]*>([^<]*)', page.read_text("utf-8"))
    for (timeline,) in json.loads(gzip.decompress(b64decode(data[1])))["panels"] if data else ():
        names, lane = timeline["path"]["columns"]["name"], Counter()
        for code, ns in zip(names["codes"], timeline["path"]["length"], strict=True):
            lane[names["words"][code]] += ns
        yield lane


def lanes_in_perfetto(timeline):
    parts, lanes = {words: part for part, words in KINDS.items()}, {}
    with perfetto.loaded(timeline) as query:
        for track, name, ns in query(LANES):
            lanes.setdefault(track, {})[parts.get(name, name)] = ns
    return lanes.values()


def in_any_order(lanes):
    return sorted(sorted(lane.items()) for lane in lanes if lane)


def assert_one_account(cli, folder, trace):
    explained = cli("explain", trace, "--json").json
    tables = {(gpu["process"], gpu["device"]): gpu["critical_path"] for gpu in explained["devices"]}
    assert [sum(table.values()) for table in tables.values()] == [gpu["span_ns"] for gpu in explained["devices"]]
    assert all(one["lost_ns"] == tables[one["process"], one["device"]][one["cause"]] for one in explained["findings"])
    assert cli("report", trace, "-o", "page.html").status == cli("export", trace, "-o", "lanes.pftrace").status == 0
    assert in_any_order(lanes_of_the_page(folder / "page.html")) == in_any_order(tables.values()), trace
    assert in_any_order(lanes_in_perfetto(folder / "lanes.pftrace")) == in_any_order(tables.values()), trace


@pytest.mark.parametrize("name", OWN)
def test_on_our_own_recordings(cli, tmp_path, name):
    assert_one_account(cli, tmp_path, FIXTURES / name)


def test_on_public_traces_of_each_kind(cli, tmp_path, public_traces):
    for name in ("kineto-vllm-graph", "nsys-2gpu", "ranks-h100-ddp", "wave2d-async"):
        assert cli("ingest", public_traces / name, "-o", name).status == 0
        assert_one_account(cli, tmp_path, name)
