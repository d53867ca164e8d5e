"""evaluate, beside scikit-learn and NumPy. Most models return their input."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pyloader
from pyloader import graph as ops
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, DIGITS, ROOT, need_module, need_tool, stateful
from support.onnx_graphs import OnnxGraph

INT8, FLOAT = (DATA / "tflite" / f"digits_{kind}.tflite" for kind in ("int8", "float32"))
TEST_SET = DIGITS.parent / "test_set.npz"
approx = pytest.approx


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def metrics():
    return need_module("sklearn.metrics")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def echo(*shape, dtype="float32"):
    return pyloader.load(ops.Graph(ops.reshape(ops.input("x", shape, dtype), shape)))


@pytest.mark.parametrize("batch", [1, 7])
def test_classification_agrees_with_scikit_learn(metrics, random, batch):
    labels = random.integers(0, 7, 4001)
    scores = (random.normal(size=(4001, 8)) + np.eye(8)[labels]).astype("f")
    scores[:, 6] = -99
    for given in (labels, np.eye(8)[labels], labels[:, None].astype(float)):
        result = pyloader.evaluate(echo(batch, 8), scores, given)
        found, answers, classes = result.classification, scores.argmax(1), list(range(8))
        assert result.accuracy == approx(metrics.accuracy_score(labels, answers))
        top_k = metrics.top_k_accuracy_score
        assert found.top_k == approx(
            {k: top_k(labels, scores, k=k, labels=classes) for k in (3, 5)}
        )
        assert found.confusion == metrics.confusion_matrix(labels, answers, labels=classes).tolist()
        precision, recall, _, support = metrics.precision_recall_fscore_support(
            labels, answers, labels=classes, zero_division=np.nan
        )
        ours = np.array([(c.precision, c.recall, c.support) for c in found.classes], float)
        np.testing.assert_allclose(ours, np.transpose([precision, recall, support]))


def test_other_kinds_of_classifier(metrics, random):
    chance, labels = random.random(50).astype("f"), random.integers(0, 2, 50)
    found = pyloader.evaluate(echo(1, 1), chance, labels, threshold=0.3).accuracy
    assert found == metrics.accuracy_score(labels, chance > 0.3)
    answers = random.integers(-1, 4, 50).astype(np.int32)
    found = pyloader.evaluate(echo(1, dtype="int32"), answers, labels).accuracy
    assert found == metrics.accuracy_score(labels, answers)
    pixels, masks = random.normal(size=(9, 3, 4, 5)).astype("f"), random.integers(0, 3, (9, 4, 5))
    expected = approx(np.mean(pixels.argmax(1) == masks))
    assert pyloader.evaluate(echo(1, 3, 4, 5), pixels, masks).accuracy == expected
    assert (
        pyloader.evaluate(echo(1, 4, 5, 3), np.moveaxis(pixels, 1, 3), masks).accuracy == expected
    )


def test_regression_agrees_with_scikit_learn(metrics, random):
    targets = 1000 + random.normal(size=(1500, 3))
    answers = (targets + random.normal(size=(1500, 3)) / 3).astype("f")
    result = pyloader.evaluate(echo(1, 3), {"x": answers, "y": targets}, max_rmse=0.1)
    found = result.regression
    assert result.accuracy is None and not result
    assert found.mae == approx(metrics.mean_absolute_error(targets, answers))
    assert found.rmse == approx(metrics.mean_squared_error(targets, answers) ** 0.5)
    assert found.r2 == approx(metrics.r2_score(targets, answers))
    assert found.max_error == approx(metrics.max_error(targets.ravel(), answers.ravel()))


def test_saved_outputs_agree_with_numpy(metrics, random):
    ours = random.normal(size=(1500, 5)).astype("f")
    theirs = ours + random.normal(size=ours.shape).astype("f") / 4
    np.savez_compressed("saved.npz", output0=theirs)
    (found,) = pyloader.evaluate(echo(1, 5), ours, against="saved.npz").comparisons
    assert found.max_error == approx(abs(ours - theirs).max())
    assert found.rmse == approx(np.sqrt(np.mean((ours - theirs) ** 2)))
    similarity = metrics.pairwise.cosine_similarity(ours.reshape(1, -1), theirs.reshape(1, -1))
    assert found.cosine == approx(similarity.item(), abs=1e-5)
    assert found.agreement == approx(np.mean(ours.argmax(1) == theirs.argmax(1)))
    worst = np.argsort(-np.linalg.norm(ours - theirs, axis=1))[:5]
    assert [each.sample for each in found.worst] == worst.tolist()
    with pytest.raises(pyloader.InputError, match="outputs for 9 samples, and the set has 1,500"):
        pyloader.evaluate(echo(1, 5), ours, against=theirs[:9])


def test_the_digits_as_tvm_scores_them_and_thresholds(command):
    arguments = "evaluate", DIGITS, "-i", TEST_SET
    report = json.loads(command(*arguments, "--json", "--min-accuracy", 0.97).out)
    assert (report["accuracy"], report["samples"], report["passed"]) == (194 / 200, 200, True)
    out = command(*arguments, "--against", INT8, "--min-accuracy", 0.98, status=1).out
    for part in ("97.00%", "Confusion matrix", "cosine", "Layers that add", "FAILED"):
        assert part in out
    assert "needs a reference" in command(*arguments, "--max-error", 1, status=1).err
    assert "at most 1" in command(*arguments, "--min-accuracy", 95, status=1).err
    assert "only go with a board" in command(*arguments, "--port", "x", status=1).err
    assert json.loads(command(*arguments, "--samples", 7, "--json").out)["samples"] == 7


def test_every_form_of_the_digits_scores_the_same(command):
    images, labels = np.load(TEST_SET).values()
    words = np.array(["zero", "one", "two", "three", "four", "five", "six", "7", "eight", "nine"])
    Path("names.txt").write_text("\n".join(words))
    rows = (
        f"{words[n]},{','.join(map(str, x.ravel()))}" for n, x in zip(labels, images, strict=True)
    )
    Path("a.csv").write_text("\n".join(rows))
    images.tofile("a.bin")
    np.savetxt("labels.txt", labels, "%d")
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(f"set/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray((image[..., 0] * 16).astype(np.uint8)).save(f"set/{label}/{number}.png")
    for data in (
        ["a.csv", "--labels", 1, "--classes", "names.txt"],
        ["a.bin", "--labels", "labels.txt"],
        ["set", "--scale", "1/16"],
    ):
        assert json.loads(command("evaluate", FLOAT, "--json", "-i", *data).out)["accuracy"] == 0.97


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("0\n1\n", r"l.csv: there are 2 labels for 3 samples, so x.npy, row 2 has none"),
        ("0\n1\n1\n\n2\n", "l.csv, line 5: this label has no sample"),
        ("label\n0\n4\n1\n", "l.csv, line 3: the label '4' is out of range"),
        ("0\n1\n-1\n", "line 3: the label '-1' is out of range"),
        ("0\n1.5\n1\n", "line 2: the label '1.5' is out of range"),
        ("0\nnan\n1\n", "line 2: the label is NaN"),
        ("cat\ndog\ncat\n", "name them all, in the model's order, with --classes"),
        ("5,6\n5,6\n5,6\n", "do not suit"),
        ("file;digit\na;0\nb;1\nc;1\n", "the labels, as in FILE:2; they are 'file', 'digit'"),
    ],
)
def test_bad_labels_name_the_file_and_the_row(labels, words):
    np.save("x.npy", np.ones((3, 4), "f"))
    Path("l.csv").write_text(labels)
    with pytest.raises(pyloader.InputError, match=re.escape(words)):
        pyloader.evaluate(echo(1, 4), "x.npy", "l.csv")


@pytest.fixture
def numbered_files():
    """set/0.npy to set/11.npy, and the class of each: "even" or "odd"."""
    Path("set").mkdir()
    for number in range(12):
        np.save(f"set/{number}.npy", np.eye(2, dtype="f")[number % 2])
    return {number: ("even", "odd")[number % 2] for number in range(12)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("top", "row", "key", "header"),
    [
        ("file,label", "{}.npy,{}", "", None),
        ("My set\nfile;kind", "{}.npy;{}", ":kind", None),
        ("id,label", "{},{}", "", None),
        ("", "{}.npy\t{}", ":2", False),
    ],
)
def test_labels_that_name_the_files_may_be_in_any_order(numbered_files, top, row, key, header):
    rows = [row.format(*pair) for pair in reversed(numbered_files.items())]
    Path("l.csv").write_text("\n".join([top, *rows]))
    assert pyloader.evaluate(echo(1, 2), "set", f"l.csv{key}", header=header).accuracy == 1
    for changed, words in (
        ([*rows[:-1], row.format(99, "odd")], r"l\.csv, line 1[34]: set has no '99"),
        (rows[:-1], r"lists 11 files.*and set has 12; no row has a label for 'set.+0\.npy'$"),
    ):
        Path("l.csv").write_text("\n".join([top, *changed]))
        with pytest.raises(pyloader.InputError, match=words):
            pyloader.evaluate(echo(1, 2), "set", f"l.csv{key}", header=header)


def test_labels_that_name_no_files_are_in_the_order_of_their_numbers(numbered_files):
    Path("l.txt").write_text("\n".join(numbered_files.values()))
    for labels in ("l.txt", list(numbered_files.values())):
        with pytest.warns(UserWarning, match=r"9\.npy' before .*10\.npy"):
            assert pyloader.evaluate(echo(1, 2), "set", labels).accuracy == 1


@pytest.mark.filterwarnings("error")
def test_the_labels_may_lie_among_the_samples(numbered_files):
    rows = [f"{number}.npy,{name}" for number, name in numbered_files.items()]
    Path("set/l.csv").write_text("\n".join(["file,label", *rows]))
    assert pyloader.evaluate(echo(1, 2), "set", "set/l.csv").accuracy == 1
    with pytest.warns(UserWarning, match=r"not taken as samples: .*l\.csv"):
        assert pyloader.evaluate(echo(1, 2), "set", against=echo(1, 2)).samples == 12


@pytest.fixture
def class_folders():
    """For a model whose classes are yes, no and up."""
    for number, name in enumerate(["yes", "no", "up"]):
        Path("set", name).mkdir(parents=True)
        for file in "ab":
            np.save(f"set/{name}/{file}.npy", np.eye(3, dtype="f")[number])


@pytest.mark.filterwarnings("error")
def test_classes_that_seem_to_be_in_another_order_are_warned_of(class_folders):
    with pytest.warns(UserWarning, match="order may not be 'no', 'up', 'yes'.*--classes"):
        assert pyloader.evaluate(echo(1, 3), "set").accuracy == 0
    assert pyloader.evaluate(echo(1, 3), "set", classes=["yes", "no", "up"]).accuracy == 1
    always_no = np.float32([[1, 0, 0]] * 3)
    assert pyloader.evaluate(echo(1, 3), always_no, ["no", "up", "yes"]).accuracy == approx(1 / 3)


@pytest.mark.filterwarnings("error")
def test_the_first_samples_of_class_folders_are_no_fair_share(class_folders):
    classes = ["yes", "no", "up"]
    with pytest.warns(UserWarning, match="first 4 samples reach only class 2 of 3"):
        pyloader.evaluate(echo(1, 3), "set", classes=classes, samples=4)
    assert pyloader.evaluate(echo(1, 3), "set", classes=classes, samples=6).samples == 6


def test_a_raw_file_of_a_wider_type_gets_advice():
    np.eye(2, dtype="f").tofile("x.bin")
    with pytest.raises(pyloader.InputError, match=r"2 labels for 8 samples.*--dtype"):
        pyloader.evaluate(echo(1, 2, dtype="int8"), "x.bin", [0, 1])


def test_a_stray_subfolder_is_named():
    for name in [*"012345", "noise"]:
        Path("set", name).mkdir(parents=True)
        np.save(f"set/{name}/a.npy", np.zeros(6, "f"))
    with pytest.raises(pyloader.InputError, match=r"'noise', which makes 7, .* has 6$"):
        pyloader.evaluate(echo(1, 6), "set")


def test_a_nan_is_refused_in_the_data_and_fails_in_an_output(command):
    x = np.float32([[1, 2], [-1, 4], [np.nan, 0]])
    with pytest.raises(pyloader.InputError, match="row 2: it has a NaN"):
        pyloader.evaluate(echo(1, 2), x, [0, 0, 0])
    with pytest.raises(pyloader.InputError, match="nothing to measure"):
        pyloader.evaluate(echo(1, 2), x)
    pyloader.pack(ops.Graph(ops.sqrt(ops.input("x", [1, 2]))), "a.prt", name="root")
    np.savez("a.npz", x=x[:2], labels=[1, 0], output0=x[:2])
    arguments = "a.prt", "-i", "a.npz", "--against", "a.npz", "--max-rmse", 99, "--json"
    report = json.loads(command("evaluate", *arguments, status=1).out)
    assert report["accuracy"] == 0.5 and report["comparisons"][0]["rmse"] is None


def test_several_ports_are_matched_by_name(random):
    a, b = ops.input("a", [1, 3]), ops.input("b", [1, 3])
    outputs = {"sum": ops.add(a, b), "gap": ops.subtract(a, b)}
    model, turned = ops.Graph(outputs, [a, b]), ops.Graph(dict(reversed(outputs.items())), [b, a])
    data = {name: random.normal(size=(30, 3)) for name in "ba"}
    labels = (data["a"] - data["b"]).argmax(1)
    result = pyloader.evaluate(model, data, labels, turned, output="gap")
    assert result.accuracy == result.reference_accuracy == 1
    assert [(each.output, each.max_error) for each in result.comparisons] == [
        ("sum", 0),
        ("gap", 0),
    ]
    with pytest.raises(pyloader.InputError, match="name one with --output"):
        pyloader.evaluate(model, data, labels)
    with pytest.raises(pyloader.InputError, match="do not correspond"):
        pyloader.evaluate(model, data, against=echo(1, 4))


def test_state_runs_as_a_sequence_from_a_reset():
    graph, expected = stateful.running_sum()
    model, inputs = pyloader.load(graph), stateful.sequence(graph)
    model.run(inputs[0])
    in_turn = list(np.swapaxes(list(expected(inputs)), 0, 1))
    result = pyloader.evaluate(model, inputs, against=in_turn, max_error=1e-6)
    assert result and result.sequential
    alone = list(np.swapaxes([next(expected([x])) for x in inputs], 0, 1))
    assert pyloader.evaluate(model, inputs, against=alone, max_error=1e-6, independent=True)
    assert pyloader.evaluate(model, inputs, against=model, max_error=0).layers[0].error == 0
    np.testing.assert_array_equal(model.run(inputs[1])[1], in_turn[1][1])


@pytest.mark.parametrize(
    ("path", "name", "module", "most"),
    [
        (INT8, "tflite-micro", "tflite_micro", 0),
        (FLOAT, "framework", "ai_edge_litert", 1e-5),
        (DATA / "keras" / "output_order.tflite", "litert", "ai_edge_litert", 1e-5),
        (ROOT / "examples/streaming/streaming.tflite", "litert", "ai_edge_litert", 0.05),
        (DATA / "onnx" / "cnn1d_legacy.onnx", "onnxruntime", "onnxruntime", 1e-4),
    ],
)
def test_against_the_models_own_framework(random, path, name, module, most):
    need_module(module)
    model = pyloader.load(path)
    data = [random.random((5, *spec.shape)) for spec in model.inputs]
    assert pyloader.evaluate(model, data, against=name, max_error=most)
    wrong = "litert" if path.suffix == ".onnx" else "onnxruntime"
    with pytest.raises(pyloader.InputError, match="does not run"):
        pyloader.evaluate(model, data, against=wrong)


def test_onnx_runtime_gets_the_state_and_the_fixed_inputs(command):
    need_module("onnxruntime")
    graph = OnnxGraph()
    total = graph.Add(graph.input([1, 2]), graph.input([1, 2]))
    Path("a.onnx").write_bytes(graph.model(graph.Mul(total, graph.input([])), total))
    np.save("x.npy", np.ones((4, 2), "f"))
    options = "-i", "x.npy", "--state", f"x1={total}", "--fix", "x2=3", "--max-error", 0
    for reference in ("framework", "a.onnx"):
        assert "one sequence" in command("evaluate", "a.onnx", *options, "--against", reference).out


def test_a_result_pickles():
    result = pyloader.evaluate(INT8, TEST_SET, against=FLOAT, samples=3)
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result and copy._repr_html_() == result._repr_html_()


def test_the_cortex_m4_is_as_accurate_as_the_host(command):
    board = board_named("cortex-m4")
    need_tool(board.compiler), need_tool(board.emulator[0])
    host = pyloader.evaluate(INT8, TEST_SET)
    emulated = pyloader.evaluate(pyloader.load(INT8), TEST_SET, against=INT8, board=board.name)
    assert emulated.classification == host.classification and host.accuracy > 0.95
    assert emulated.comparisons[0].max_error == 0
    firmware = pyloader.export(INT8, "firmware", target=board.name, agent=True, build=True).firmware
    with emulate(board, firmware.elf, serial="pty") as process:
        port = re.search(r"/dev/pts/\d+", process.stdout.readline().decode())[0]
        options = "--board", board.name, "--port", port, "-i", TEST_SET, "--samples", 20, "--json"
        report = json.loads(command("evaluate", INT8, *options).out)
        assert report["accuracy"] == pyloader.evaluate(INT8, TEST_SET, samples=20).accuracy
        report = json.loads(command("validate", INT8, *options, "--html", "a.html").out)
        assert report["match"] and report["samples"] == 20
    assert "Matches the host" in Path("a.html").read_text()


def test_a_board_is_reached_by_the_names_of_its_export(command):
    board = board_named("cortex-m4")
    need_tool(board.compiler), need_tool(board.emulator[0])
    models = f"exact={FLOAT}", f"digits={INT8}"
    command("export", *models, "--target", board.name, "--agent", "--build", "-o", "firmware")
    with emulate(board, Path("firmware/firmware.elf"), serial="pty") as process:
        port = re.search(r"/dev/pts/\d+", process.stdout.readline().decode())[0]
        options = "--board", board.name, "--port", port, "-i", TEST_SET, "--samples", 5
        assert "with --network" in command("evaluate", *models, *options, status=1).err
        options += "--network", "digits", "--against", INT8, "--max-error", 0, "--html", "a.html"
        assert "5 samples on cortex-m4" in command("evaluate", *models, *options).out
    assert "This plan is the host's" not in Path("a.html").read_text(encoding="utf-8")


def test_plain_arguments_from_python():
    result = pyloader.evaluate({"digits": INT8}, TEST_SET, top_k=2)
    assert result.classification.top_k.keys() == {2}
    assert result.accuracy == pyloader.evaluate(INT8, TEST_SET).accuracy
    with pytest.raises(pyloader.InputError, match="classes is a list of names"):
        pyloader.evaluate(INT8, TEST_SET, classes="names.txt")
    with pytest.raises(pyloader.InputError, match="pack its stages"):
        pyloader.evaluate({"digits": [INT8, INT8]}, TEST_SET)
