"""The installed onnx package's operator tests, as folders of files, and how the command fares on one."""

import hashlib
import json
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

# Their answers come from NumPy's generator, which the specification does not require.
RANDOM = ("bernoulli", "training_dropout")
# Two units in the last place.
NARROW_RTOL = {onnx.TensorProto.FLOAT16: 2**-9, onnx.TensorProto.BFLOAT16: 2**-6}


def write_value(path, value, declared):
    if declared.type.HasField("sequence_type"):
        proto = numpy_helper.from_list(value)
    elif declared.type.HasField("optional_type"):
        proto = numpy_helper.from_optional(value)
    else:
        proto = value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value))
    proto.name = declared.name
    path.write_bytes(proto.SerializeToString())


def read_value(path, declared):
    """The kinds of .pb file cannot be told apart, so the declared type decides."""
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def write_case(folder, test):
    graph = test.model.graph
    for index, data_set in enumerate(test.data_sets):
        (data := folder / f"data_{index}").mkdir(parents=True, exist_ok=True)
        for kind, values, ports in zip(("input", "output"), data_set, (graph.input, graph.output), strict=True):
            for position, (value, port) in enumerate(zip(values, ports, strict=False)):
                write_value(data / f"{kind}_{position:03}.pb", value, port)
    onnx.save(test.model, folder / "model.onnx")
    rtol = max(test.rtol, *(NARROW_RTOL.get(port.type.tensor_type.elem_type, 0) for port in graph.output))
    is_random = folder.name.startswith(RANDOM) and "zero_ratio" not in folder.name
    (folder / "rules.json").write_text(json.dumps({"rtol": rtol, "atol": max(test.atol, 1e-5), "random": is_random}))


def cases():
    """Written once for each version of onnx and of this file. The cache appears only when it is complete."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sprat")
    root = cache / f"onnx-cases-{onnx.__version__}-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"
    if not root.exists():
        from onnx.backend.test.loader import load_model_tests

        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch, warnings.catch_warnings(action="ignore"):
            for test in load_model_tests(kind="node"):
                write_case(Path(scratch, "cases", test.name.removeprefix("test_")), test)
            if not root.exists():
                Path(scratch, "cases").rename(root)
    return sorted(root.iterdir())


def agrees(got, want, rules):
    if want is None or got is None:
        return want is got
    if isinstance(want, list):
        return len(got) == len(want) and all(agrees(*pair, rules) for pair in zip(got, want, strict=True))
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    if rules["random"]:
        return np.isfinite(got.astype(np.float64)).all()
    if "float" not in want.dtype.name:
        return np.array_equal(got, want)
    return np.allclose(got.astype(np.float64), want.astype(np.float64), rules["rtol"], rules["atol"], equal_nan=True)


def outcome(command, case):
    """One of passes, refused, differs and crashes, and any message."""
    rules, ports = json.loads((case / "rules.json").read_text()), onnx.load(case / "model.onnx").graph.output
    for data in sorted(case.glob("data_*")):
        inputs = [f"--input={file}" for file in sorted(data.glob("input_*"))]
        with tempfile.TemporaryDirectory() as out:
            arguments = [command, "run", case / "model.onnx", *inputs, "--threads=1", "-o", out, "--format=pb"]
            done = subprocess.run(arguments, capture_output=True, text=True, errors="replace", timeout=120)
            if done.returncode != 0:
                return "refused" if done.returncode == 1 else "crashes", done.stderr
            for position, port in enumerate(ports):
                [file] = Path(out).glob(f"{position}_*")
                if not agrees(read_value(file, port), read_value(data / f"output_{position:03}.pb", port), rules):
                    return "differs", port.name
    return "passes", ""
