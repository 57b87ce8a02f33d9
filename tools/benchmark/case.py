"""A model with its inputs and right answers, in the folder layout of ONNX's own backend tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

Arrays = dict[str, np.ndarray]

TOLERANCE = 1e-4  # Of each output's relative L2 error.


def read_arrays(folder: Path, pattern: str) -> Arrays:
    """By the names that the files carry. Shorter file names come first, which puts 2 before 10."""
    files = sorted(folder.glob(pattern), key=lambda file: (len(file.name), file.name))
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in map(onnx.load_tensor, files)}


def write_arrays(folder: Path, prefix: str, arrays: Mapping[str, np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, (name, array) in enumerate(arrays.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{prefix}_{index}.pb")


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    data: Path
    tolerance: float = TOLERANCE

    @staticmethod
    def at(folder: Path, tolerance: float = TOLERANCE) -> "Case":
        return Case(folder.name, folder / "model.onnx", folder / "test_data_set_0", tolerance)

    @cached_property
    def axes(self) -> dict[str, list[str]]:
        """For each input, the name of each free axis, and "" for the others."""
        inputs = onnx.load(self.model, load_external_data=False).graph.input
        return {port.name: [dim.dim_param for dim in port.type.tensor_type.shape.dim] for port in inputs}

    def inputs(self) -> Arrays:
        return read_arrays(self.data, "input_*.pb")

    def answers(self) -> Arrays:
        return read_arrays(self.data, "output_*.pb")

    def input_flags(self) -> list[str]:
        return [word for file in sorted(self.data.glob("input_*.pb")) for word in ("-i", str(file))]

    def write(self, inputs: Arrays, answers: Arrays) -> None:
        write_arrays(self.data, "input", inputs)
        write_arrays(self.data, "output", answers)

    def mistake_in(self, outputs: Arrays) -> str | None:
        for name, want in self.answers().items():
            got = outputs.get(name)
            if got is None or (got.dtype, got.shape) != (want.dtype, want.shape):
                return f"{name} is not {want.dtype}{list(want.shape)}"
            error = np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want.astype(np.float64))
            if not error <= self.tolerance:
                return f"{name} has a relative error of {error:.2g}"
        return None

    def batched(self, size: int, data: Path) -> "Case | None":
        """The case with each input repeated, written to `data`. None unless every input's first axis is free."""
        if not all(axes and axes[0] for axes in self.axes.values()):
            return None

        def repeated(arrays: Arrays) -> Arrays:
            return {name: np.concatenate([array] * size) for name, array in arrays.items()}

        case = Case(self.name, self.model, data, self.tolerance)
        case.write(repeated(self.inputs()), repeated(self.answers()))
        return case
