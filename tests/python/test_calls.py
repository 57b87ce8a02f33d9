"""Loading a model, describing it and calling it."""

from types import MappingProxyType

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sprat
from small_models import COUNTING, FOREVER, SUM_AND_DIFFERENCE, layer, model_of, onnx_text

A, B = np.float32([[1, 2]]), np.float32([[10, 20]])


@pytest.fixture
def model():
    return model_of(SUM_AND_DIFFERENCE)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(onnx_text(SUM_AND_DIFFERENCE, ', metadata_props: ["colour": "silver"]'))
    return path


def test_inputs_go_by_position_by_name_or_in_a_mapping(model):
    feed = {"b": B, "a": A}
    for outputs in model(A, B), model(A, b=B), model(b=B, a=A), model(feed), model(MappingProxyType(feed)):
        assert isinstance(outputs, tuple)
        assert_array_equal(outputs, [A + B, A - B])


def test_run_gives_the_outputs_that_are_asked_for(model):
    assert list(model.run([A, B])) == ["sum", "difference"]
    assert model.run({"a": A, "b": B}, ["difference"])["difference"].tolist() == [[-9, -18]]
    first, second, third = model.run_list((A, B), ["difference", "sum", "difference"])
    assert_array_equal([first, second, third], [A - B, A + B, A - B])
    assert not np.shares_memory(first, third)


def test_an_input_with_a_default_may_be_left_out():
    model = model_of("(float[1] k, float[1] x) => (float[1] y) <float[1] k = {3}> { y = Mul(k, x) }")
    assert [port.has_default for port in model.inputs] == [True, False]
    assert [model(x=[2]), model(None, [2]), model([5], [2])] == [6, 6, 10]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model(A, B.astype(float)), "input 'b' must be float32, not float64"),
        (lambda model: model(A, B[0]), r"input 'b' must have the shape \[batch, 2\], not \[2\]"),
        (lambda model: model(A, B.astype(complex)), "input 'b': .*complex128"),
        (lambda model: model(A, [[1, 2], [3]]), "input 'b': .*inhomogeneous"),
        (lambda model: model(A, "12"), "input 'b': '12' is not made of real numbers"),
        (lambda model: model(A, object()), "input 'b': <object"),
        (lambda model: model(A), "input 'b' is not given"),
        (lambda model: model(A, B, a=A), "input 'a' is given twice"),
        (lambda model: model(A, B, B), "too many inputs: the model has 2"),
        (lambda model: model(A, c=B), "no input 'c'; the model has 'a' 'b'"),
        (lambda model: model({1: A}), "no input 1"),
        (lambda model: model.run([A, B], ["product"]), "no output 'product'; the model has 'sum' 'difference'"),
    ],
)
def test_a_mistake_names_the_input(model, call, message):
    with pytest.raises(sprat.InvalidError, match=message):
        call(model)


def test_run_takes_no_lone_array_or_name(model):
    with pytest.raises(TypeError, match="a mapping or a list"):
        model.run(np.stack([A, B]))
    with pytest.raises(TypeError, match="a list of names"):
        model.run([A, B], "sum")


def test_a_model_loads_from_a_path_or_its_contents(file):
    for source in file, str(file), file.read_bytes(), bytearray(file.read_bytes()), memoryview(file.read_bytes()):
        model = sprat.load(source, threads=3)
        assert model.threads == 3
        assert model.summary == sprat.summarize(file)
    assert model.metadata == {"colour": "silver"}
    assert model.inputs[0] == sprat.Port("a", "float32", ("batch", 2), False, None, None)
    assert model.outputs[1].dtype == np.float32
    assert model.summary.operators == {"Add": 1, "Sub": 1}
    assert repr(model) == "<sprat.Model (a, b) -> (sum, difference)>"


def test_a_failure_has_the_class_of_its_cause(file):
    with pytest.raises(sprat.FileError, match=r"missing\.onnx"):
        sprat.load("missing.onnx")
    with pytest.raises(sprat.InvalidError):
        sprat.load(file.read_bytes()[:50])
    with pytest.raises(sprat.UnsupportedError, match="Frobnicate"):
        model_of("(float x) => (float y) { y = Frobnicate(x) }")
    with pytest.raises(sprat.TooLargeError, match="memory limit"):
        sprat.load(file, memory_limit=1000)(*np.zeros((2, 1000, 2), np.float32))
    with pytest.raises(sprat.DeadlineError):
        model_of(COUNTING).run([FOREVER], timeout=0.01)


def test_options_are_checked(file):
    with pytest.raises(TypeError, match="there is no option 'thread'"):
        sprat.load(file, thread=1)
    with pytest.raises(TypeError, match="the option 'threads' cannot be 'all'"):
        sprat.load(file, threads="all")
    with pytest.raises(ValueError, match="device is 'tpu', not one of cpu, cuda"):
        sprat.load(file, device="tpu")
    # None is any option's default, so this shows that the extension knows all that are declared.
    assert sprat.load(file, **dict.fromkeys(sprat.Options.__annotations__)).device == "cpu"
    assert sprat.load(file, thread_pool=sprat.ThreadPool(3)).threads == 3


def test_a_compiled_file_gives_the_same_answers(tmp_path):
    builder, weights = layer()
    builder.save(tmp_path / "layer.onnx")
    sprat.compile(tmp_path / "layer.onnx", tmp_path / "compiled.sprat")
    builder.compile(saveable=True).save(tmp_path / "saved.sprat")
    for name in "compiled.sprat", "saved.sprat":
        assert_array_equal(sprat.load(tmp_path / name)(weights), weights @ weights)


def test_a_model_profiles_warms_and_trims():
    builder, weights = layer()
    model = builder.compile(memory_limit=1 << 30)
    [step] = model.profile([weights])
    assert (step.origins, step.flops, step.device, step.precision) == (("layer",), 2 * 256**3, "cpu", "f32")
    model.warm([weights], callers=2)
    held = model.memory_use().held_bytes
    model.trim()
    assert model.memory_use().held_bytes < held


def test_a_state_feeds_outputs_back(model):
    state = sprat.State(model, {"a": "sum"})
    assert [port.name for port in state.inputs + state.outputs] == ["b", "difference"]
    assert_array_equal([state(B), state(b=B), state.run([B])["difference"]], [-B, 0 * B, B])
    assert_array_equal(state.read("a"), 3 * B)
    state.write("a", A)
    assert_array_equal(state(B), A - B)
    state.reset()
    assert_array_equal(state(B), -B)
