"""The page, in Debian's Chromium. It opens only local files, and the browser is offline."""

import numpy as np
import pytest

import pyloader
from pyloader import graph as ops
from support import DATA, DIGITS, need_module, need_tool
from support.quantized_pairs import write_pair

HOSTILE = """</script></title><img src=x onerror="window.hacked=1">'"&lt;{{7*7}}"""
VIEWS = ("memory", "macs", "added", "error", "details", "list", "graph")


@pytest.fixture(scope="module")
def browser():
    program = need_tool("chromium")
    with need_module("playwright.sync_api").sync_playwright() as playwright:
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Opens page.html. Afterwards, it must have logged nothing and asked for nothing."""
    monkeypatch.chdir(tmp_path)
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    page, events, address = context.new_page(), [], (tmp_path / "page.html").as_uri()
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))
    page.on("request", lambda request: events.append(request.url))
    yield lambda: page.goto(address) and page
    context.close()
    assert events == [address]


def chosen_steps(page):
    """What each view highlights."""
    return {
        view: [
            int(each.get_attribute("data-step"))
            for each in page.locator(f"[data-view={view}] [data-step].chosen").all()
        ]
        for view in VIEWS[1:]
    }


def test_choosing_a_layer_highlights_it_in_each_view(command, opened):
    model, original = (DATA / "tflite" / f"digits_{kind}.tflite" for kind in ("int8", "float32"))
    data = DIGITS.parent / "test_set.npz"
    command("evaluate", model, "-i", data, "--against", original, "--html", "page.html")
    page = opened()
    diagonal = page.locator("#confusion td.right").all_inner_texts()
    assert sum(map(int, diagonal)) == 194
    page.locator(".lines .line").nth(3).click()
    assert chosen_steps(page) == {view: [3] for view in VIEWS[1:]}
    assert "conv2d_1" in page.locator(".details > :visible").inner_text()
    live = page.locator("[data-view=memory] .chosen title").all_text_contents()
    assert any("int8[1, 4, 4, 8]" in text for text in live) and len(live) < 5
    other = page.locator(".lines .line").nth(1)
    paper = "line => getComputedStyle(line).backgroundColor"
    before = other.evaluate(paper)
    page.locator("[data-view=macs] [data-step='1']").click()
    assert (
        chosen_steps(page) == {view: [1] for view in VIEWS[1:]} and other.evaluate(paper) != before
    )
    page.keyboard.press("ArrowDown")
    assert chosen_steps(page)["list"] == [2]


def test_500_layers_open_at_the_one_to_blame(command, opened, tmp_path):
    name = write_pair(tmp_path, 166, 201, "coarse weights")
    arguments = "-i", "x.npy", "--against", "float.onnx", "--samples", 4, "--html", "page.html"
    command("evaluate", "int8.onnx", *arguments)
    page = opened()
    assert page.locator(".lines .line").count() > 500
    line, frame = page.locator(".line.chosen"), page.locator(".list").bounding_box()
    assert name in line.inner_text() and 0 < line.bounding_box()["y"] - frame["y"] < frame["height"]
    size = page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]")
    assert size[0] <= 1280 and size[1] < 2000


def test_the_fit_is_shown_against_the_part(command, opened):
    model = DATA / "tflite" / "digits_int8.tflite"
    command("info", model, "--target", "cortex-m4", "--ram", 512, "--html", "page.html")
    flash, ram, note = opened().locator("#fit .meter").all_inner_texts()
    assert "emulated board's" in note and "--flash" in note and "--ram" not in note
    assert "% used" in flash and "of 512 B" in ram and "too much" in ram


def test_a_notebooks_width_and_a_long_name_hide_no_error(opened, tmp_path):
    def model(weight):
        layer = ops.dense(ops.input("x", [1, 2]), ops.constant(weight * np.eye(2, dtype="f")))
        return pyloader.load(ops.Graph(ops.relu(layer).named("layer/" * 100)))

    result = pyloader.evaluate(model(1), np.random.default_rng(0).random((9, 2)), against=model(2))
    (tmp_path / "page.html").write_text(result._repr_html_(), encoding="utf-8")
    page = opened()
    page.set_viewport_size({"width": 760, "height": 900})
    for inner, outer in (".line.chosen .added", ".list"), (".details .chosen .soft", ".details"):
        part, whole = (page.frames[1].locator(each).bounding_box() for each in (inner, outer))
        for start, size in ("x", "width"), ("y", "height"):
            assert part[start] + part[size] <= whole[start] + whole[size]


def hostile_result():
    x = ops.input(HOSTILE, [1, 2])
    weights = ops.constant(np.eye(2, dtype="f"), name=f"{HOSTILE}w")
    model = pyloader.load(ops.Graph({HOSTILE: ops.dense(x, weights).named(f"{HOSTILE}\x1b")}))
    data = {HOSTILE: np.eye(2), "labels": np.array([HOSTILE, "\ud800"])}
    return model, pyloader.evaluate(model, data, against=model)


@pytest.mark.parametrize("which", [0, 1], ids=["model", "result"])
def test_in_a_notebook_hostile_names_stay_text(opened, tmp_path, which):
    (tmp_path / "page.html").write_text(hostile_result()[which]._repr_html_(), encoding="utf-8")
    page = opened()
    frame = page.frames[1]
    assert HOSTILE in frame.locator(".details").text_content()
    assert frame.locator(".line.chosen").count() == 1
    for each in (page, frame):
        assert each.locator("img").count() == 0 and each.evaluate("window.hacked") is None


def test_a_closed_model_falls_back_to_its_text():
    model = pyloader.load(DIGITS)
    model.close()
    assert model._repr_html_() is None
