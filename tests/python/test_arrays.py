"""Arrays and other values, on their way in and out."""

import gc
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sprat
from small_models import identity, model_of
from sprat.values import NARROW

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
ARRANGEMENTS = {
    "dense": GRID,
    "transposed": GRID.T,
    "strided": GRID[::2, 1::2],
    "reversed": GRID[::-1],
    "broadcast": np.broadcast_to(GRID[0], (3, 6)),
    "read-only": np.frombuffer(GRID.tobytes(), np.float32),
    "empty": GRID[:0],
    "0-d": np.array(7, np.float32),
}


class Foreign:
    """A tensor of some other library, which offers only DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


@pytest.mark.parametrize("name", ARRANGEMENTS)
@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_any_arrangement_goes_in(name, wrap):
    array = ARRANGEMENTS[name]
    assert_array_equal(identity(np.float32, array.ndim)(wrap(array)), array, strict=True)


def test_a_lazily_negated_tensor_keeps_its_sign():
    negated = Foreign(GRID)
    negated.resolve_neg = lambda: Foreign(-GRID)  # As in PyTorch.
    assert_array_equal(identity(np.float32, 2)(negated), -GRID, strict=True)


def test_swapped_and_unaligned_bytes_go_in():
    unaligned = np.frombuffer(b"." + GRID.tobytes(), np.float32, offset=1).reshape(GRID.shape)
    for array in GRID.astype(">f4"), unaligned:
        assert_array_equal(identity(np.float32, 2)(array), GRID, strict=True)


@pytest.mark.parametrize("code", "?bBhHiIlLqQefd")
def test_each_of_numpys_types_goes_through(code):
    array = np.arange(3).astype(code)
    for given in array, Foreign(array):
        assert_array_equal(identity(array.dtype, 1)(given), array, strict=True)


@pytest.mark.parametrize("name", NARROW.values())
def test_each_narrow_type_goes_through(name):
    array = np.array([1, 1 if name.startswith(("u", "float8_e8")) else -2]).astype(getattr(ml_dtypes, name))
    result = identity(array.dtype, 1)(array[::-1])
    assert (result.dtype, result.tobytes()) == (array.dtype, array[::-1].tobytes())


def test_narrow_integers_keep_their_sign():
    model = model_of("(int4[2] x) => (float[2] y) { y = Cast<to = 1>(x) }")
    assert model(np.array([-3, 5], ml_dtypes.int4)).tolist() == [-3, 5]


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_a_dense_array_is_not_copied_in_or_out(wrap):
    model, array = model_of("(float[n] x) => (float[n] y) { y = Neg(x) }"), np.ones(1 << 20, np.float32)
    tracemalloc.start()
    result = model(wrap(array))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 10
    assert np.shares_memory(np.from_dlpack(result), result)
    assert sys.getrefcount(array) == 2


def test_outputs_outlive_later_runs_and_the_model():
    model = model_of("(float[n] x) => (float[n] y) { y = Neg(x) }")
    kept = [model([number] * 100)[10:] for number in range(20)]
    del model
    gc.collect()
    assert [set(each) for each in kept] == [{-number} for number in range(20)]


@pytest.mark.parametrize("optimize", [True, False])
def test_writing_to_an_output_changes_nothing_else(optimize):
    model = model_of(
        """(float[2] x, int64 i, float[2] default) => (a, b, same, constant, fallback, item)
        <float[2] default = {5, 6}, float[2] k = {3, 4}> {
            a = Neg(x)
            b = Identity(a)
            same = Identity(x)
            constant = Identity(k)
            fallback = Identity(default)
            items = SequenceConstruct(k, k)
            item = SequenceAt(items, i)
        }""",
        optimize=optimize,
    )
    x = np.float32([1, 2])
    for _ in range(2):
        for output, expected in zip(model(x, 1), [[-1, -2], [-1, -2], [1, 2], [3, 4], [5, 6], [3, 4]], strict=True):
            assert output.tolist() == expected
            output[:] = 0


def test_writing_to_an_output_leaves_a_state_alone():
    model = model_of("""(float[1] x, float[1] k, float[1] h) => (y, next_h, seen_k, next_k) {
        next_h = Add(h, x)
        y = Identity(next_h)
        seen_k = Identity(k)
        next_k = Identity(k)
    }""")
    state = sprat.State(model, {"h": "next_h", "k": "next_k"})
    state.write("k", np.float32([9]))
    for step in 1, 2, 3:
        y, k = state([1])
        assert (y, k) == (step, 9)
        y[:] = k[:] = state.read("h")[:] = -1


def test_pythons_numbers_take_the_declared_type():
    assert_array_equal(identity(np.float32, 2)([[1, 2.5]]), np.float32([[1, 2.5]]), strict=True)
    assert_array_equal(identity(np.uint8, 0)(255), np.uint8(255), strict=True)
    assert_array_equal(identity(np.int32, 1)([]), np.int32([]), strict=True)
    assert_array_equal(identity(np.float32, 0)(np.sqrt(4)), np.float32(2), strict=True)
    for number in 256, -1, 0.5, float("nan"):
        with pytest.raises(sprat.InvalidError, match=f"input 'x': uint8 cannot hold {number}"):
            identity(np.uint8, 0)(number)


def test_strings_go_through():
    model, words = identity(str, 2), [["süß", ""], ["a\0b", "魚"]]
    encoded = [[word.encode() for word in row] for row in words]
    for given in words, encoded, np.array(words), np.array(encoded), np.array(words, "T"), np.array(words, object):
        assert model(given).tolist() == words
    assert model(np.array(words).T).tolist() == np.array(words).T.tolist()
    assert model(model([[b"\xff"]])).item() == "\udcff"
    with pytest.raises(sprat.InvalidError, match="input 'x': 1 is not a string"):
        model([[1]])


def test_a_sequence_is_a_list():
    model = model_of("(seq(float[n]) s, float[m] x) => (seq(float[]) t) { t = SequenceInsert(s, x) }")
    assert model.inputs[0].item.element == "float32"
    assert [item.tolist() for item in model([GRID[0, :2], [5]], [6])] == [[0, 1], [5], [6]]
    assert model([], [6]) == [6]
    with pytest.raises(sprat.InvalidError, match="input 's' must hold float32, not float64"):
        model([np.zeros(1)], [6])


def test_an_empty_optional_is_none():
    model = model_of("(optional(float[1]) x) => (optional(float[1]) y) { y = Identity(x) }")
    assert model(None) is model() is None
    assert model([3]) == model(np.float32([3])) == 3


def test_a_map_is_a_dict():
    model = model_of("(map(string, float) x) => (map(string, float) y) { y = Identity(x) }")
    assert model({"a": 1, "b": 2.5}) == {"a": 1, "b": 2.5}
