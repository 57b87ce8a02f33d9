"""`sprat run` on tensor files."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from models import difference, identity, model, node, npy, pb, port

DTYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint64", "bool"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_element_type_is_written_in_both_formats(sprat, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    arguments = ["run", identity([2, 3], dtype), "-i", npy("x.npy", x, dtype), "-o", "new/folder"]
    sprat(*arguments)
    sprat(*arguments, "--format", "pb")
    proto = onnx.load_tensor("new/folder/0_y.pb")
    assert proto.name == "y"
    np.testing.assert_array_equal(numpy_helper.to_array(proto), x, strict=True)
    np.testing.assert_array_equal(np.load("new/folder/0_y.npy"), x, strict=True)
    assert sorted(file.name for file in Path("new/folder").iterdir()) == ["0_y.npy", "0_y.pb"]


def test_npy_in_any_byte_and_memory_order(sprat):
    np.save("x.npy", np.asfortranarray(np.arange(6).reshape(2, 3).astype(">f4")))
    assert sprat("run", identity([2, 3]), "-i", "x.npy") == "y  float32[2, 3]  0, 1, 2, 3, 4, 5\n"


@pytest.mark.parametrize(
    "inputs",
    [
        ["five.npy", "two.npy"],
        ["b=two.npy", "a=five.npy"],
        ["b=two.npy", "five.npy"],
        ["two.npy", "a=five.npy"],
        ["two_named_b.pb", "five.npy"],
        ["five_named_z.pb", "two.npy"],
        ["a=five_named_b.pb", "two.npy"],
        ["five.npy", "size=2.npy"],
        ["b=size=2.npy", "five.npy"],
    ],
)
def test_files_find_their_inputs(sprat, inputs):
    npy("five.npy", [5]), npy("two.npy", [2]), npy("size=2.npy", [2])
    pb("two_named_b.pb", [2], "b"), pb("five_named_z.pb", [5], "z"), pb("five_named_b.pb", [5], "b")
    assert sprat("run", difference(), *(f"--input={file}" for file in inputs)) == "y  float32[1]  3\n"


def test_an_input_with_a_default_takes_only_a_spare_file(sprat):
    file = model([node("Sub", ["a", "b"], ["y"])], [port("a", [1]), port("b", [1])], ["y"], {"a": np.float32([10])})
    assert sprat("run", file, "-i", npy("two.npy", [2])).endswith(" 8\n")
    assert sprat("run", file, "-i", npy("five.npy", [5]), "-i", "two.npy").endswith(" 3\n")


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (["one.npy"], "'b'"),
        (["one.npy", "absent.npy"], "absent.npy"),
        (["one.npy", "c=one.npy"], "no input 'c'; the model has 'a', 'b'"),
        (["a=one.npy", "a=one.npy"], "'a' is given twice"),
        (["one.npy", "one.npy", "one.npy"], "no input is left"),
        (["one.npy", "doubles.npy"], "float32"),
        (["one.npy", "matrix.npy"], "'b'"),
        (["one.npy", "short.npy"], "short.npy"),
    ],
)
def test_a_bad_input_is_named_and_nothing_is_written(sprat, inputs, words):
    npy("one.npy", [1]), npy("doubles.npy", [1], "float64"), npy("matrix.npy", [[1]])
    Path("short.npy").write_bytes(Path("one.npy").read_bytes()[:-1])
    assert words in sprat.fails(1, "run", difference(), *(f"--input={file}" for file in inputs), "-o", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("verb", ["run", "bench", "profile", "inspect"])
def test_a_bad_model_is_named(sprat, verb):
    Path("cut.onnx").write_bytes(Path(difference()).read_bytes()[:40])
    assert "cut.onnx" in sprat.fails(1, verb, "cut.onnx")
    assert "absent.onnx" in sprat.fails(1, verb, "absent.onnx")


def test_an_output_folder_that_cannot_be_made(sprat):
    assert "x.npy/out" in sprat.fails(1, "run", identity([1]), "-i", npy("x.npy", [1]), "-o", "x.npy/out")


@pytest.mark.parametrize(
    ("name", "file", "shown"),
    [
        ("../up/y", "0_.._up_y.npy", "../up/y"),
        ("\x1b[2J\n", "0___2J_.npy", r"\x1b[2J\x0a"),
        ("größe", "0_gr____e.npy", "größe"),
        ("n" * 500, f"0_{'n' * 100}.npy", "n" * 500),
    ],
)
def test_names_are_safe_in_files_and_on_the_terminal(sprat, name, file, shown):
    assert sprat("run", identity([1], output=name), "-i", npy("x.npy", [1]), "-o", "out").split()[0] == shown
    assert [path.name for path in Path("out").iterdir()] == [file]


@pytest.mark.parametrize(
    ("values", "dtype", "summary"),
    [
        ([2**63 + 1], "uint64", "9223372036854775809"),
        (range(100_001), "int32", "min 0, mean 50000, max 100000"),
        ([*range(9), np.nan], "float16", "min 0, mean 4, max 8, 1 NaN"),
        ([np.nan] * 9, "float32", "all NaN"),
        ([], "float32", "float32[0]"),
    ],
)
def test_summary(sprat, values, dtype, summary):
    assert sprat("run", identity(["n"], dtype), "-i", npy("x.npy", values, dtype)).endswith(f"  {summary}\n")


@pytest.mark.parametrize(
    ("values", "dtype", "listed"),
    [
        ([0.1, np.nan], "float32", [0.1, None]),
        ([0.1, 1e300], "float64", [0.1, 1e300]),
        ([0, 2**63 + 1], "uint64", [0, 2**63 + 1]),
        ([-1, 2], "int8", [-1, 2]),
        ([True, False], "bool", [True, False]),
    ],
)
def test_json_has_the_values(sprat, values, dtype, listed):
    printed = json.loads(sprat("run", identity([1, 2], dtype), "-i", npy("x.npy", [values], dtype), "--json"))
    assert printed == {"outputs": [{"name": "y", "type": dtype, "shape": [1, 2], "values": listed}]}


def test_json_has_the_items_of_a_sequence(sprat):
    file = model([node("SequenceConstruct", ["x"], ["y"])], [port("x", [1], "object")], ["y"])
    [output] = json.loads(sprat("run", file, "--text", "größe", "--json"))["outputs"]
    assert output["values"] == [{"type": "string", "shape": [1], "values": ["größe"]}]


def top(sprat, scores, *flags):
    lines = sprat("run", identity(np.shape(scores)), "-i", npy("x.npy", scores), "--top", *flags).splitlines()
    return [line.split(maxsplit=2) for line in lines]


def test_top_scores_of_each_row(sprat):
    assert top(sprat, [[1, 3, 2], [np.nan, -1, -1]], 2) == [["3", "1"], ["2", "2"], [], ["-1", "1"], ["-1", "2"]]
    assert top(sprat, [[[[1]], [[3]]]], 5) == [["3", "1"], ["1", "0"]]
    assert top(sprat, [1000, 1000 + np.log(3)], 1, "--softmax") == [["75.00%", "1"]]


@pytest.mark.parametrize("form", ["{}\n{}\n", "\ufeff{}\r\n{}\r\n\r\n", "{}\r{}\r", " {} \n{}"])
def test_labels_as_people_save_them(sprat, form):
    Path("labels.txt").write_bytes(form.format("鯡", "bar moucheté").encode())
    assert top(sprat, [[1, 2]], 2, "--labels", "labels.txt") == [["2", "1", "bar moucheté"], ["1", "0", "鯡"]]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"a\nb\nc\n", "3 labels"),
        ("a\nb\n".encode("utf-16"), "line 1 is not UTF-8"),
        ("a\nb\n".encode("utf-16-le"), "line 1 is not UTF-8"),
        ("sprat\nbar moucheté\n".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_labels_that_do_not_fit(sprat, data, words):
    Path("labels.txt").write_bytes(data)
    flags = ["-i", npy("x.npy", [[1, 2]]), "--top", 1, "--labels", "labels.txt"]
    assert words in sprat.fails(1, "run", identity([1, 2]), *flags)
