import shutil
from pathlib import Path

import pytest
from browser import CHROMIUM, browser
from made_up import Trace
from support import SAMPLE, TRACES, edit, eventually, file_name, gtrace

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is absent")
HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>"


@pytest.fixture(scope="module")
def page():
    with browser() as opened:
        yield opened


def show(page, *inputs):
    gtrace("export", *inputs, "-f", "html", "-o", "report.html")
    page.open("report.html")
    assert page.problems() == []


def test_sorting_and_searching(page):
    show(page, SAMPLE)
    assert page.texts("td.name") == ["smooth<16>", "smooth<2>", "clamp"]
    page.evaluate("document.querySelector('th').click()")
    assert page.texts("td.name") == ["clamp", "smooth<16>", "smooth<2>"]
    page.evaluate("byId('search').focus()")
    page.call("Input.insertText", text="SMOOTH")
    assert page.texts("td.name") == ["smooth<16>", "smooth<2>"]
    assert page.evaluate("data.histograms.map((bins) => bins.reduce((a, b) => a + b))") == [100] * 3
    assert len(page.texts("#charts svg")) == 3 and page.problems() == []


def test_zooming_and_hovering(page):
    trace = Trace()
    trace.kernel("first", 1, 6000)
    trace.kernel("second", 6001, 2000)
    show(page, trace.save())
    assert page.texts("#view") == ["8 ms shown"]
    box = page.evaluate("document.querySelector('canvas').getBoundingClientRect().toJSON()")
    at = {"x": box["right"] - 50, "y": box["bottom"] - 10}
    page.call("Input.dispatchMouseEvent", type="mouseMoved", **at)
    eventually(lambda: page.texts("#tip") == ["second2 ms at 6.000 ms"])
    page.evaluate("byId('zoom-in').click()")
    assert page.texts("#view") == ["4 ms shown"]
    page.call("Input.dispatchMouseEvent", type="mouseWheel", deltaX=0, deltaY=-300, modifiers=2, **at)
    eventually(lambda: page.texts("#view") == ["1.47 ms shown"])
    assert page.problems() == []


def test_light_and_dark(page):
    show(page, SAMPLE)
    for scheme, background in ("dark", "rgb(20, 23, 28)"), ("light", "rgb(255, 255, 255)"):
        page.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == background


def test_hostile_names_are_text(page):
    shutil.copyfile(SAMPLE, "<b>.db")
    edit("<b>.db", f"""update raw_kernel_names set name = '{HOSTILE}', short_name = '{HOSTILE}';
        update raw_strings set text = '{HOSTILE}'; update raw_gpus set name = '{HOSTILE}';
        insert into raw_problems values ('{HOSTILE}', '{HOSTILE}', 1)""")  # fmt: skip
    show(page, "<b>.db")
    assert page.texts("td.name") == [HOSTILE] and page.texts("h1") == ["<b>.db"] and page.texts("img") == []


def test_a_large_trace_is_binned_and_says_so(page):
    shutil.copyfile(SAMPLE, "large.db")
    edit("large.db", """with recursive n(i) as (select 1 union all select i + 1 from n where i < 500000)
        insert into raw_kernels select i * 100000, 1000 + i % 7 * 15000, 1, null, null, null, 1 + i % 3 from n""")  # fmt: skip
    show(page, "large.db")
    assert "500,304 events are binned" in page.texts("#timeline")[0] and Path("report.html").stat().st_size < 3e6
    assert page.evaluate("data.timeline.rows.flatMap((row) => unpackRow(row).blocks).reduce((n, b) => n + b.events, 0)") == 500304


@pytest.mark.parametrize("path", sorted(TRACES.glob("[nk]*/*")), ids=file_name)
def test_real_traces_draw_without_errors(page, path):
    show(page, path)
    assert "NaN" not in page.evaluate("document.body.innerText + byId('charts').innerHTML")
