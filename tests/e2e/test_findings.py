"""Each rule fires on its trouble, and not once that is mended. Times are in microseconds."""

import shlex

import pytest
from made_up import Trace
from support import SOURCE, edit, gtrace, report

STEPS = 200


def loop(step, mended):
    """`step` adds one step at a time, and returns when the next begins."""
    trace, now = Trace(), 10000
    for number in range(STEPS):
        now = step(trace, now, mended, number)
    return trace.save()


def queued(trace, now, duration, name="k", **options):
    trace.kernel(name, now, duration, trace.launch(now - 5000), **options)
    return now + duration


def just_launched(trace, now, duration):
    trace.kernel("k", now, duration, trace.launch(now - 3, 2))
    return now + duration


def host_bound(trace, now, mended, _):
    return just_launched(trace, now + (10 if mended else 1000), 500)


def queued_waiting(trace, now, mended, _):
    return queued(trace, now + (0 if mended else 400), 500)


def copy_bound(trace, now, mended, _):
    trace.copy(now, 500, 10**7, stream=8)
    return queued(trace, now + (0 if mended else 500), 500)


def pageable_copies(trace, now, mended, _):
    trace.copy(now, 200, 10**6, kind=f"HtoD ({'Pinned' if mended else 'Pageable'} -> Device)")
    return queued(trace, now + 200, 800)


def tiny_copies(trace, now, mended, _):
    for _ in range(1 if mended else 50):
        trace.copy(now, 2, 64)
        now += 2
    return queued(trace, now, 400)


def launch_bound(trace, now, mended, _):
    graph = trace.call("cudaGraphLaunch", now - 5000) if mended else None
    for _ in range(5):
        trace.kernel("k", now + 1, 5, graph) if mended else just_launched(trace, now + 10, 5)
        now += 6 if mended else 15
    return now


def blocking_sync(trace, now, mended, _):
    end = just_launched(trace, now, 600)
    trace.call("cudaStreamSynchronize", now, 601)
    return end + (10 if mended else 300)


def busy_host(call):
    def step(trace, now, mended, number):
        if not mended or number == 0:
            trace.call(call, now + 1, 290)
            now += 300
        trace.call("cudaGraphLaunch", now - 9000, tid=2)
        return just_launched(trace, now, 600)

    return step


def small_grids(trace, now, mended, _):
    return queued(trace, now, 500, blocks=132 if mended else 33)


def exposed_nccl(trace, now, mended, _):
    trace.kernel("ncclDevKernel_AllReduce", now, 300, stream=9)
    return queued(trace, now + (0 if mended else 300), 700)


def heavy_tail(trace, now, mended, number):
    """Mended, it has two kinds of input."""
    return queued(trace, now, 1000 if number % (2 if mended else 20) == 1 else 100)


# The time at stake in one step, where it is that simple.
RULES = {
    "host_bound": (host_bound, 1000),
    "copy_bound": (copy_bound, 500),
    "pageable_copies": (pageable_copies, 100),
    "tiny_copies": (tiny_copies, 100),
    "launch_bound": (launch_bound, 50),
    "blocking_sync": (blocking_sync, 300),
    "allocation_in_loop": (busy_host("cudaMalloc"), 290),
    "graph_rebuilds": (busy_host("cudaGraphInstantiate"), 290),
    "queued_waiting": (queued_waiting, 400),
    "small_grids": (small_grids, 375),
    "exposed_nccl": (exposed_nccl, 300),
    "heavy_tail": (heavy_tail, 45),
}


@pytest.mark.parametrize("code", RULES)
def test_a_rule_fires_with_its_stake_and_a_command_that_runs(code):
    step, stake = RULES[code]
    [(found, estimate, command)] = report("findings", "code estimated_ns command", loop(step, False))
    assert (found, estimate) == (code, pytest.approx(STEPS * stake * 1000, rel=0.01))
    gtrace(*shlex.split(command)[1:])


@pytest.mark.parametrize("code", RULES)
def test_a_rule_is_silent_once_mended(code):
    assert report("findings", "code", loop(RULES[code][0], True)) == []


def nsys_loop(rows):
    """A kernel of 600 us each millisecond, after a cudaMallocAsync of 390 us."""
    edit("loop.sqlite", (SOURCE / "tests/fuzz/nsys.sql").read_text() + f"""
        insert into StringIds values (1, 'k'), (2, 'cudaMallocAsync'), (3, 'cudaLaunchKernel');
        create table steps as with recursive n(i) as (select 1 union all select i + 1 from n where i < 40)
            select i, i * 1000000 as t from n;
        insert into CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, correlationId, demangledName)
            select t + 400000, t + 1000000, 1 << 24, 0, 2 * i + 1, 1 from steps;
        insert into CUPTI_ACTIVITY_KIND_RUNTIME select t, t + 390000, 1 << 24, 2 * i, 2, 0 from steps
            union select t + 395000, t + 398000, 1 << 24, 2 * i + 1, 3, 0 from steps;
        {rows}""")  # fmt: skip
    return dict(report("findings", "code estimated_ns", "loop.sqlite"))


@pytest.mark.parametrize("kept, stake", [(0, 39 * 390000), (100, None)])
def test_pool_misses(kept, stake):
    found = nsys_loop(f"""
        insert into CUDA_GPU_MEMORY_USAGE_EVENTS select t, 1 << 24, 0, 2 * i, 5, 100, 2, 0, 1, 9, 100, 100 from steps
            union select t + 900000, 1 << 24, 0, 0, 5, 100, 2, 1, 1, 9, {kept}, 0 from steps""")  # fmt: skip
    assert found.get("pool_misses") == stake


@pytest.mark.parametrize("second_kind, stake", [(12, 80 * 100000), (11, None)])
def test_migration_thrash(second_kind, stake):
    found = nsys_loop(f"""
        insert into CUPTI_ACTIVITY_KIND_MEMCPY (start, end, globalPid, deviceId, bytes, copyKind)
            select t + 400000, t + 500000, 1 << 24, 0, 4096, 11 from steps
            union select t + 800000, t + 900000, 1 << 24, 0, 4096, {second_kind} from steps""")  # fmt: skip
    assert found.get("migration_thrash") == stake


def test_start_up_is_no_finding():
    trace, now = Trace(), 10000
    for number in range(60):  # weights are allocated, loaded and initialized, slowly
        trace.call("cudaMalloc", now, 3000)
        trace.copy(now + 4000, 5000, 10**8, trace.call("cudaMemcpy", now + 3500, 5500), "HtoD (Pageable -> Device)")
        now = just_launched(trace, now + 20000, 5)
    for _ in range(300):
        now = queued(trace, now + 1, 200, "work")
    trace.copy(now + 50000, 90000, 10**9, kind="DtoH (Device -> Pageable)")
    assert report("findings", "code", trace.save()) == []


def test_a_kernel_filter_does_not_make_the_gpu_run_dry():
    trace, now = Trace(), 10000
    for _ in range(STEPS):
        now = just_launched(trace, queued(trace, now, 900, "long"), 100)
    assert report("findings", "code", trace.save(), "--kernel", "k") == []
    assert "other kernels counts as idle" in gtrace("analyze", trace.save(), "--kernel", "k").stderr


@pytest.mark.parametrize("delay, problems", [(9e6, []), (11e6, [("clock_mismatch",)])])
def test_clocks_that_disagree(delay, problems):
    trace = Trace()
    trace.kernel("k", delay, 5, trace.launch(10))
    assert report("health", "code", trace.save()) == problems
