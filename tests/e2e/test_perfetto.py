import gzip
import json
from collections import defaultdict
from decimal import Decimal

import pytest
from made_up import Trace
from support import SAMPLE, TRACES, file_name, gtrace


def exported(*arguments):
    gtrace("export", *arguments, "-f", "perfetto", "-o", "out.json.gz", "--force")
    return json.load(gzip.open("out.json.gz"), parse_float=Decimal)["traceEvents"]


def test_tracks_arrows_and_lanes():
    trace = Trace(rank=3)
    trace.range("step", 10, 20)
    trace.range("crossing", 25, 20)
    trace.kernel("a\033|", 20.001, 10, trace.launch(11))
    trace.kernel("b", 25, 1.234)
    trace.memory(12, 64, 1)
    events = exported(trace.save())
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    assert [(e["ph"], e["name"], str(e["ts"]), names[e["pid"], e["tid"]]) for e in events if e["ph"] != "M"] == [
        ("X", "step", "0.000", "thread 1"), ("X", "cudaLaunchKernel", "1.000", "thread 1"),
        ("X", "crossing", "15.000", "thread 1, lane 2"), ("X", "a\033|", "10.001", "stream 7"),
        ("s", "launch", "1.000", "thread 1"), ("f", "launch", "10.001", "stream 7"),
        ("X", "b", "15.000", "stream 7, lane 2"), ("C", "device (framework)", "2.000", "GPU 0 memory")]  # fmt: skip
    assert "GPU 0, process, pid 42, rank 3" in names.values()


def test_one_step_is_cut_out_with_its_memory_level():
    events = exported(SAMPLE, "--range", "graph")
    assert sum(e["cat"] == "kernel" for e in events) == 240 and sum(e["ph"] == "f" for e in events) == 81
    assert next(e["args"]["bytes"] for e in events if e["ph"] == "C") == 16 << 20
    gtrace("export", SAMPLE, "-o", "plain.json")
    assert json.load(open("plain.json"))["traceEvents"]


@pytest.mark.parametrize("path", [SAMPLE, *sorted(TRACES.glob("*/*nccl-[2b]*[ez]"))], ids=file_name)
def test_slices_on_a_track_always_nest(path):
    stacks = defaultdict(list)
    for event in exported(path):
        if event["ph"] == "X":
            stack, end = stacks[event["pid"], event["tid"]], event["ts"] + event["dur"]
            while stack and stack[-1] <= event["ts"]:
                stack.pop()
            assert not stack or end <= stack[-1]
            stack.append(end)
    assert stacks


def test_an_export_is_not_taken_for_a_trace(tmp_path):
    gtrace("import", SAMPLE, "-o", "trace.db")
    gtrace("export", "trace.db", "-o", "view.PFTRACE")
    assert "give the trace itself" in gtrace("analyze", "view.PFTRACE", status=2).stderr
    assert gtrace("analyze", tmp_path, "-r", "summary", "-f", "csv").stdout.splitlines()[1].startswith("300,")
