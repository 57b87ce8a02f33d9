"""Loop, Scan, SequenceMap, sequences and optionals as files spell them, beyond what ONNX's own tests cover."""

from pathlib import Path

import numpy as np
import onnx.parser
import pytest

X = np.arange(24, dtype="float32").reshape(2, 3, 4)


def command(graph, inputs, opset=18):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {graph}'), "model.onnx")
    for name, value in inputs.items():
        np.save(f"{name}.npy", value)
    return ["run", "model.onnx", "-o", "out", *(f"--input={name}={name}.npy" for name in inputs)]


def check(sprat, graph, inputs, wanted, opset=18):
    sprat(*command(graph, inputs, opset))
    for file, want in zip(sorted(Path("out").iterdir()), wanted, strict=True):
        np.testing.assert_array_equal(np.load(file), want, strict=True)


@pytest.mark.parametrize("trips", [0, 1, 6])
def test_loop_outputs_may_alias_each_other_the_trip_and_captures(sprat, trips):
    graph = """g (int64 n, float[a, 3, 4] x) => (last, before, again, numbers, captured) {
        last, before, again, numbers, captured = Loop(n, "", x) <body = b (i, go, v) => (go, w, v, v, i, x) {
            w = Add(v, x)
        }>
    }"""
    steps = np.arange(trips)
    before = X * (steps + 1).astype("float32").reshape(-1, 1, 1, 1)
    wanted = [X * np.float32(trips + 1), before, before, steps, np.broadcast_to(X, before.shape)]
    check(sprat, graph, {"n": trips, "x": X}, wanted)


@pytest.mark.parametrize(("inputs", "made"), [("n, yes", 3), ('"", yes', 3), ('"", ""', 3), ('n, ""', 5), ("n, no", 0)])
def test_what_ends_a_loop(sprat, inputs, made):
    graph = f"""g (int64 n, bool yes, bool no) => (numbers) <int64 two = {{2}}> {{
        numbers = Loop({inputs}) <body = b (i, go) => (more, i) {{ more = Less(i, two) }}>
    }}"""
    check(sprat, graph, {"n": 5, "yes": True, "no": False}, [np.arange(made)])


def test_a_body_may_list_its_initializers_as_inputs(sprat):
    """As IR version 3 requires."""
    graph = """g (int64 n, float[2, 3, 4] x) => (raised, halves) {
        raised = Loop(n, "", x) <body = b (i, go, v, float step = {10}) => (go, w) { w = Add(v, step) }>
        halves = Scan(x) <num_scan_inputs = 1, body = b (item, float two = {2}) => (half) { half = Div(item, two) }>
    }"""
    check(sprat, graph, {"n": 3, "x": X}, [X + 30, X / 2], opset=9)


def test_a_split_counts_the_outputs_that_have_no_name(sprat):
    check(sprat, 'g (float[2, 3, 4] x) => (y) { y, "", "" = Split <axis = 1> (x) }', {"x": X}, [X[:, :1]], opset=13)


def test_a_loop_appends_to_a_sequence_and_may_also_read_it(sprat):
    graph = """g (int64 n) => (numbers, lengths) {
        empty = SequenceEmpty <dtype = 7> ()
        a, b = Loop(n, "", empty, empty) <body = body (i, go, appended, read) => (go, longer, also) {
            longer = SequenceInsert(appended, i)
            length = SequenceLength(read)
            also = SequenceInsert(read, length)
        }>
        numbers = ConcatFromSequence <axis = 0, new_axis = 1> (a)
        lengths = ConcatFromSequence <axis = -1, new_axis = 1> (b)
    }"""
    check(sprat, graph, {"n": 50}, [np.arange(50)] * 2)


@pytest.mark.parametrize("x", [X, X[:, :0]], ids=["three", "none"])
def test_scan_has_axes_and_directions(sprat, x):
    graph = """g (float[2, 4] start, float[2, t, 4] x) => (total, sums, items) {
        total, sums, items = Scan(start, x, x) <
            num_scan_inputs = 2, scan_input_axes = [1, -2], scan_input_directions = [1, 0],
            scan_output_axes = [1, -1], scan_output_directions = [1, 0],
            body = b (sum, backward, forward) => (more, more, forward) { more = Add(sum, backward) }>
    }"""
    wanted = [x.sum(1), x[:, ::-1].cumsum(1)[:, ::-1], x.transpose(0, 2, 1)]
    check(sprat, graph, {"start": np.zeros((2, 4), "float32"), "x": x}, wanted)


@pytest.mark.parametrize("lengths", [[3, 2], [0, 1]])
def test_scan_of_opset_8_has_a_batch_with_lengths(sprat, lengths):
    graph = """g (int64[2] lengths, float[2, 4] start, float[2, 3, 4] x) => (total, sums) {
        total, sums = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1],
            body = b (sum, item) => (more, more) { more = Add(sum, item) }>
    }"""
    sums = np.zeros_like(X)
    for row, length in enumerate(lengths):
        sums[row, :length] = X[row, :length][::-1].cumsum(0)
    inputs = {"lengths": lengths, "start": np.zeros((2, 4), "float32"), "x": X}
    check(sprat, graph, inputs, [sums.max(1), sums], opset=8)


@pytest.mark.parametrize(("split", "last"), [(3, X[..., 3:]), ([1, 0, 3], X[..., 1:])])
def test_a_split_may_depend_on_the_run(sprat, split, last):
    shape = "[k]" if np.ndim(split) else ""
    graph = f"""g (float[2, 3, 4] x, int64{shape} split, int64 at) => (item, rest) <int64 zero = {{0}}> {{
        parts = SplitToSequence <axis = -1> (x, split)
        item = SequenceAt(parts, at)
        others = SequenceErase(parts)
        turned = SequenceInsert(others, item, at)
        back = SequenceErase(turned, zero)
        rest = SequenceLength(back)
    }}"""
    check(sprat, graph, {"x": X, "split": split, "at": -1}, [last, np.int64(max(np.size(split), 2) - 1)])


@pytest.mark.parametrize("wraps", [True, False])
def test_branches_give_optionals_and_sequences(sprat, wraps):
    graph = """g (bool wraps, float[2, 3, 4] x) => (has, joined) {
        maybe, items = If(wraps) <
            then_branch = t () => (o, s) { o = Optional(x)  v = OptionalGetElement(o)  s = SequenceConstruct(v) },
            else_branch = e () => (o, s) { o = Optional <type = float[1]> ()  s = SequenceConstruct(x, x) }>
        same = Identity(maybe)
        has = OptionalHasElement(same)
        joined = ConcatFromSequence <axis = 1> (items)
    }"""
    check(sprat, graph, {"wraps": wraps, "x": X}, [np.bool_(wraps), X if wraps else np.concatenate([X, X], 1)])


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ('y = Loop("", "") <body = b (i, go) => (go, i) {}>', "it never ends"),
        ('y = Loop(x, "") <body = b (i, go) => (go, i) {}>', "the count of trips must be one int64"),
        ('y = Loop(n, "", x) <body = b (i, go) => (go, i) {}>', "the body must take 3 inputs, not 2"),
        ('y = Loop("", "") <body = b (i, go) => (i, i) {}>', "the condition must be one bool"),
        ("y = Scan(x) <num_scan_inputs = 2, body = b (a) => (a) {}>", "num_scan_inputs must be from 1 to 1"),
        ("y = Scan(x, x) <num_scan_inputs = 2, scan_input_axes = [0, 1], body = b (a, c) => (a) {}>", "2 and 3"),
        ("s = SequenceConstruct(x)  y = SequenceAt(s, n)", "the position 5 is out of range for a sequence of 1"),
        ("s = SequenceConstruct(x)  y = SequenceInsert(s, n)", "cannot hold both float32 and int64"),
        ("s = SequenceEmpty()  y = SequenceErase(s)", "the sequence is empty"),
        ("y = SequenceLength(x)", "must be a sequence"),
        ("s = SequenceConstruct(x)  y = Neg(s)", "sequence"),
        ("o = Optional()  y = OptionalGetElement(o)", "the optional is empty"),
        (
            "s = SplitToSequence(x)  t = SequenceConstruct(x)  y = SequenceMap(s, t) <body = b (a, c) => (a) {}>",
            "must have one length",
        ),
    ],
)
def test_mistakes_are_named(sprat, nodes, words):
    assert words in sprat.fails(1, *command(f"g (int64 n, float[2, 3, 4] x) => (y) {{ {nodes} }}", {"n": 5, "x": X}))
