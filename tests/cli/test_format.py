"""The .sprat format: files of format 1 still run, and whatever sprat runs can be stored."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

from onnx_cases import cases

FORMAT_1 = Path(__file__).parents[1] / "format_1"


def test_a_file_of_format_1_gives_its_answers(sprat):
    inputs, answers = np.load(FORMAT_1 / "inputs.npz"), np.load(FORMAT_1 / "answers.npz")
    for name, value in inputs.items():
        np.save(f"{name}.npy", value)
    sprat("verify", FORMAT_1 / "model.sprat")
    sprat("run", FORMAT_1 / "model.sprat", "-o", "out", *(f"--input={name}={name}.npy" for name in inputs))
    for position, (name, want) in enumerate(answers.items()):
        [file] = Path("out").glob(f"{position}_*")
        if want.dtype.kind == "f":
            np.testing.assert_allclose(np.load(file), want, 1e-3, 1e-4, err_msg=name, strict=True)
        else:
            assert np.load(file).tolist() == want.tolist(), name


def test_onnx_cases_give_the_same_bits_from_compiled_files(sprat):
    folders = cases()
    # In memory, since each file is synced.
    environment = os.environ | {"SPRAT_CASES": str(folders[0].parent), "TMPDIR": "/dev/shm"}
    command = [sprat.path.with_name("runtime_tests"), "[cases]"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"(\d+) round trips", done.stdout)[1]) > 2 * 0.99 * len(folders)
