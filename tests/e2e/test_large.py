"""Traces that are large enough to be read in parts, on several cores."""

import json
import os
import shutil
from pathlib import Path

import pytest
from made_up import Trace
from support import SAMPLE, count, edit, gtrace, query, report

ROUNDS = 250


@pytest.fixture
def large():
    """The sample's kernels and calls, again and again, with durations that vary."""
    shutil.copyfile(SAMPLE, "trace.db")
    rounds = f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {ROUNDS})"
    moved = "start_ns + n * 30000000, duration_ns + n * 37 % 1000, {}, correlation_id + n * 1000"
    edit("trace.db", f"""
        {rounds} INSERT INTO raw_kernels
        SELECT {moved.format("stream_id")}, graph_id, graph_node_id, shape_id FROM r, raw_kernels;
        {rounds} INSERT INTO raw_api_calls
        SELECT {moved.format("thread_id")}, name_id, result FROM r, raw_api_calls;""")  # fmt: skip
    assert count("kernels") == 300 * (ROUNDS + 1)


def on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_one_core_gives_the_same_reports(large):
    command = "analyze trace.db -r all -f json".split()
    assert gtrace(*command).stdout == gtrace(*command, preexec_fn=on_one_core).stdout


def test_a_trace_with_a_log_gives_the_same_reports(large):
    command = "analyze trace.db -r all -f json".split()
    from_pages = gtrace(*command).stdout
    edit("trace.db", "pragma journal_mode = wal")
    assert gtrace(*command).stdout == from_pages


@pytest.mark.parametrize("damage", ["circle", "repeated leaf", "empty leaf", "zeros", "cut"])
def test_damaged_pages_are_an_error(large, damage):
    ((root,),) = query("select rootpage from sqlite_master where name = 'raw_kernels'")
    image = bytearray(Path("trace.db").read_bytes())
    page = (root - 1) * 8192
    first_cell = page + int.from_bytes(image[page + 12 : page + 14], "big")
    first_child = image[first_cell : first_cell + 4]
    leaf = (int.from_bytes(first_child, "big") - 1) * 8192
    at, new = {
        "circle": (page + 8, root.to_bytes(4, "big")),  # the rightmost child
        "repeated leaf": (page + 8, first_child),
        "empty leaf": (leaf + 3, bytes(2)),
        "zeros": (leaf + 4096, bytes(4096)),
        "cut": (0, b""),
    }[damage]
    image[at : at + len(new)] = new
    Path("trace.db").write_bytes(image[:-3000] if damage == "cut" else image)
    assert "trace.db: the file is damaged" in gtrace("analyze", "trace.db", status=2).stderr


@pytest.mark.parametrize(
    "change",
    ["", "update raw_kernels set duration_ns = duration_ns * 1.1", "delete from raw_kernels where rowid % 7 = 0", "delete from raw_kernels where rowid < 1000",
     "update raw_kernels set rowid = -9223372036854775808 where rowid = 5",
     "update raw_kernels set rowid = rowid + 9223372036854700507"],
)  # fmt: skip
def test_every_row_counts_once_after_an_edit(large, change):
    edit("trace.db", change)
    expected = query("select name, count(*), sum(round(duration_ns)) from kernels group by 1 order by 3 desc")
    assert report("kernels", "name count total_time_ns") == expected


@pytest.mark.parametrize("shape", [99, -1, 2**32 + 1])
def test_a_damaged_row_in_the_last_part_is_an_error(large, shape):
    edit("trace.db", f"update raw_kernels set shape_id = {shape} where rowid = 75000")
    assert "trace.db: the trace is damaged" in gtrace("analyze", "trace.db", status=2).stderr


@pytest.mark.parametrize("setup", [None, on_one_core])
def test_json_of_many_pieces(setup):
    trace = Trace()
    names = [f'step\\{i % 97}"\n' + "é" * (i % 13) for i in range(40000)]
    for start, name in enumerate(names):
        trace.span("user_annotation", name, start + 1, 0.5)
    with open("large.json", "w") as file:
        json.dump(trace.document, file)
    gtrace("import", "large.json", "-o", "trace.db", preexec_fn=setup)
    assert query("select name, duration_ns from ranges order by start_ns") == [(name, 500) for name in names]
