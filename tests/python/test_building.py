"""The builder, and custom operators."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import sprat

X = np.float32([[1, 5, 3], [6, 2, 4]])


@pytest.fixture
def builder():
    return sprat.Builder()


def test_arithmetic_takes_values_numbers_and_arrays(builder):
    x = builder.input("x", "float32", ["batch", 3])
    y = X @ (X.T @ (-(1 + x) * 0.5 - x / 2)) @ builder.constant([[1.0], [2.0], [3.0]])
    assert (y.port.dtype, y.port.shape) == (np.float32, (2, 1))
    builder.output("y", y)
    assert_array_equal(builder.compile()(X), X @ (X.T @ (-(1 + X) * 0.5 - X / 2)) @ [[1], [2], [3]])


def test_attributes_have_the_kind_of_their_python_type(builder, tmp_path):
    x = builder.input("x", np.float32, [2, 3])
    values, indices = builder.node_with_outputs(2, "TopK", x, [2], axis=np.int64(1), largest=False)
    builder.output("values", builder.node("LeakyRelu", -builder.node("Transpose", values, perm=(1, 0)), alpha=0.5))
    builder.output("indices", builder.node("Cast", indices, to=np.uint8))
    builder.output("padded", builder.node("Pad", x, [0, 1, 0, 0], None, mode="edge"))
    builder.output("sevens", builder.node("ConstantOfShape", [2], value=np.int32([7])))
    builder.save(tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert [output.tolist() for output in sprat.load(tmp_path / "model.onnx")(X)] == [
        [[-0.5, -1], [-1.5, -2]],
        [[0, 2], [1, 2]],
        [[1, 1, 5, 3], [6, 6, 2, 4]],
        [7, 7],
    ]


def test_a_body_reads_the_values_around_it(builder):
    x, condition = builder.input("x", np.float32, []), builder.input("condition", bool, [])
    branches = {"then_branch": builder.body(), "else_branch": builder.body()}
    for factor, body in enumerate(branches.values(), 2):
        body.output(f"times_{factor}", x * body.constant(float(factor)))
    builder.output("y", builder.node("If", condition, **branches))
    model = builder.compile()
    assert [model(5, True), model(5, False)] == [10, 15]
    assert model(5, np.array(255, np.uint8).view(bool)) == 10


def test_a_mistake_raises_at_once(builder):
    x = builder.input("x", np.float32, [2, 3])
    with pytest.raises(sprat.InvalidError, match="MatMul"):
        x @ x
    with pytest.raises(sprat.InvalidError, match="-1 is no size"):
        builder.input("y", np.float32, [-1])
    with pytest.raises(sprat.InvalidError, match="no element type 'float33'"):
        builder.input("y", "float33", [])


def model_with(compute, **attributes):
    registry = sprat.Registry()
    registry.add("com.example", "Select", lambda x, **attributes: [(x.dtype, ["count"])], compute)
    builder = sprat.Builder(registry=registry)
    builder.output("y", builder.node("com.example.Select", builder.input("x", np.float32, [None, 3]), **attributes) + 1)
    return builder.compile()


def test_a_custom_operator_gets_arrays_and_attributes():
    attributes = {"least": 4.5, "count": 2, "word": "a", "floats": [0.5], "integers": [1, 2], "words": ["a", "b"]}

    def select(x, table, **given):
        assert given == attributes
        assert_array_equal(table, X)
        return x[x > given["least"]][::-1]

    assert model_with(select, table=X, **attributes)(X).tolist() == [7, 6]


def test_a_custom_operators_failure_reaches_the_caller():
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(sprat.InvalidError, match=r"(?s)Select.*ZeroDivisionError"):
        model_with(lambda x: 1 / 0)(X)
    with pytest.raises(sprat.InvalidError, match=r"output 0 must be float32.*not float64\[1\]"):
        model_with(lambda x: np.zeros(1))(X)
    with pytest.raises(KeyboardInterrupt):
        model_with(interrupt)(X)
