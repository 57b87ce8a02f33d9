"""Models of about 3 GB, with their weights in external data. Each is written with an input and its right answer."""

from collections.abc import Callable, Iterable

import numpy as np
import onnx

from benchmark.case import Case
from benchmark.scale.graphs import layers, model

WIDTH = 4096
SQUARE = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32) / np.float32(WIDTH**0.5)  # 67 MB
SQUARES = 45


def square(number: int) -> np.ndarray:
    """Each is different, so that a wrong offset gives a wrong answer."""
    return np.roll(SQUARE, number, axis=0)


def save(case: Case, network: onnx.ModelProto, weight_rows: Iterable[int]) -> None:
    """The weights w0, w1 and so on have so many rows of the squares, one after another."""
    data = case.model.with_suffix(".data")
    with data.open("wb") as file:
        for number in range(SQUARES):
            square(number).tofile(file)
    offset = 0
    for number, rows in enumerate(weight_rows):
        weight = network.graph.initializer.add(name=f"w{number}", dims=[rows, WIDTH], data_type=onnx.TensorProto.FLOAT)
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=data.name)
        weight.external_data.add(key="offset", value=str(offset))
        offset += rows * WIDTH * SQUARE.itemsize
    onnx.save(network, case.model)


def many_matrices(case: Case) -> None:
    network = layers(2 * SQUARES, "t# = MatMul($x, w#)", "$y = Tanh(t#)", inputs=[f"float[1, {WIDTH}] x"])
    save(case, network, [WIDTH] * SQUARES)
    y = x = SQUARE[:1] * WIDTH**0.5
    for number in range(SQUARES):
        y = np.tanh(y @ square(number))
    case.write({"x": x}, {network.graph.output[0].name: y})


def one_matrix(case: Case) -> None:
    """As a language model's, it is both a table and the last layer."""
    network = model(["e = Gather(w0, x)", "y = Gemm <transB = 1> (e, w0)"], ["y"], ["int64[1] x"])
    save(case, network, [WIDTH * SQUARES])
    last_row = square(SQUARES - 1)[-1]
    y = np.concatenate([square(number) @ last_row for number in range(SQUARES)])
    case.write({"x": np.array([WIDTH * SQUARES - 1])}, {"y": y[None]})


GIANTS: dict[str, Callable[[Case], None]] = {"45 matrices": many_matrices, "one matrix": one_matrix}
