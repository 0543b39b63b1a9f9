import json
import random
import shutil

import pytest
from made_up import Trace
from support import SAMPLE, TRACES, edit, gtrace, needs_real_traces


def run_of(path, kernels, noise=0.02, gpu="Made-up GPU", peak=None, copy=None, **launch):
    """`kernels` gives each name a count and a duration."""
    chance, trace, now = random.Random(path), Trace(gpu=gpu), 10
    for name, (number, duration) in kernels.items():
        for _ in range(number):
            trace.kernel(name, now, round(duration * chance.uniform(1 - noise, 1 + noise), 3), **launch)
            now += 2 * duration
    if peak:
        trace.memory(5, peak, 1)
    if copy:
        trace.copy(now, copy, 10**6)
    return trace.save(path)


def diff(base, new, *flags, status=0):
    return json.loads(gtrace("diff", base, new, "-f", "json", *flags, status=status).stdout)


BASE = {"hot": (100, 100), "cold": (100, 400), "tiny": (10, 1)}


@pytest.mark.parametrize(
    "changes, status",
    [({}, 0), ({"hot": (100, 110)}, 1), ({"hot": (100, 103)}, 0), ({"hot": (100, 50)}, 0),
     ({"tiny": (10, 3)}, 0),  # too small
     ({"hot": (50, 190)}, 0),  # fewer, longer launches
     ({"hot": (200, 100)}, 1),  # more of them
     ({"hot": (0, 0), "renamed": (100, 100)}, 0), ({"hot": (0, 0), "renamed": (100, 110)}, 1),
     ({"extra": (100, 50)}, 1)],
)  # fmt: skip
def test_the_gate(changes, status):
    base, new = run_of("base", BASE), run_of("new", BASE | changes)
    verdict = diff(base, new, "--fail-above", "5%", status=status)["verdict"]
    assert {row["result"] for row in verdict} == {"regression" if status else "pass"}
    diff(base, new)  # no gate, no failure


def test_noise_is_no_regression_but_one_launch_can_be():
    diff(run_of("a", {"k": (10, 100)}, noise=0.5), run_of("b", {"k": (10, 120)}, noise=0.5), "--fail-above", "5")
    diff(run_of("a", {"k": (1, 1000)}), run_of("b", {"k": (1, 2000)}), "--fail-above", "5", status=1)


@pytest.mark.parametrize("added_ms, verdict, status", [(5, "noisy", 0), (50, "slower", 1)])
def test_one_slow_launch_does_not_hide_in_its_own_spread(added_ms, verdict, status):
    shutil.copyfile(SAMPLE, "new.db")
    edit("new.db", f"update raw_kernels set duration_ns = duration_ns + {added_ms}e6 where rowid = 100")
    result = diff(SAMPLE, "new.db", "--fail-above", "5", status=status)
    assert result["times"][0]["verdict"] == verdict
    assert result["verdict"][0]["result"] == ("regression" if status else "warning")


def test_more_bytes_are_no_noise():
    shutil.copyfile(SAMPLE, "new.db")
    edit("new.db", "insert into raw_memcpys select * from raw_memcpys where rowid = 1")
    edit("new.db", "update raw_memcpys set bytes = bytes / 4, duration_ns = duration_ns / 4 where rowid = 3")
    [verdict] = diff(SAMPLE, "new.db", "--fail-above", "5", status=1)["verdict"]
    assert verdict["message"].startswith("host_to_device") and "+25.0%" in verdict["message"]


def test_a_glob_that_matches_nothing_is_no_pass():
    diff(SAMPLE, SAMPLE, "--kernel", "gone", "--fail-above", "5", status=3)


def test_copies_and_memory_are_gated_too():
    base = run_of("base", BASE, peak=10**8, copy=1000)
    for new in {"peak": 2 * 10**8, "copy": 1000}, {"peak": 10**8, "copy": 3000}:
        assert len(diff(base, run_of("new", BASE, **new), "--fail-above", "5", status=1)["verdict"]) == 1


def test_what_changed_in_each_kernel():
    base = run_of("base", {"void k<true, 3ul>(int)": (10, 100), "old": (1, 5)}, noise=0)
    new = run_of("new", {"void ns::k<(bool)1, (unsigned long)3>(T)": (10, 80), "fresh|": (2, 5)}, noise=0, registers=64, blocks=5)
    rows = diff(base, new)["kernels"]
    assert [(row["verdict"], row["base_time_ns"], row["new_time_ns"]) for row in rows] == [
        ("faster", 1e6, 8e5), ("added", 0, 1e4), ("removed", 5e3, 0)]  # fmt: skip
    assert rows[0]["note"] == "registers 32 → 64; <<<10000x1x1, 256x1x1>>> → <<<5x1x1, 256x1x1>>>"
    comment = gtrace("diff", base, new, "-f", "markdown").stdout
    assert comment.startswith("### Verdict") and "| 1.00 ms | 800 µs | -20.0% |" in comment and r"fresh\|" in comment


@pytest.mark.parametrize(
    "damage, status",
    [("delete from raw_kernels; delete from raw_memcpys", 3), ("delete from raw_kernels", 3),
     ("update raw_gpus set name = 'Other'", 3),
     ("insert into raw_problems values ('dropped_records', 'lost', 1)", 3),
     ("insert into raw_problems values ('cut_short', 'killed', 1)", 0)],
)  # fmt: skip
def test_traces_that_cannot_be_compared(damage, status):
    shutil.copyfile(SAMPLE, "new.db")
    edit("new.db", damage)
    results = [row["result"] for row in diff(SAMPLE, "new.db", "--fail-above", "5", status=status)["verdict"]]
    assert results == (["not_comparable"] if status else ["warning", "pass"])


@needs_real_traces
def test_across_formats():
    source = TRACES / "kineto/cuda12.4-memory-bert-h100.json.gz"
    gtrace("import", source, "-o", "trace.db")
    assert {row["verdict"] for row in diff(source, "trace.db", "--fail-above", "0")["kernels"]} == {"same"}
