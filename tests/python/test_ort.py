"""sprat.ort, as the libraries that are written for ONNX Runtime call it."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import sprat
from sprat import ort
from sprat.ort.ports import TypeHelper

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
MODEL = """<ir_version: 9, opset_import: ["": 20], producer_name: "maker", metadata_props: ["alphabet": "abc"]>
scale (float[batch, ?, 2] x, int64 n, float[2] w) => (float[batch, ?, 2] y, int64 m) <float[2] w = {2, 3}> {
  y = Mul(x, w)
  m = Neg(n)
}"""
CONTAINERS = """<ir_version: 9, opset_import: ["": 20]>
same (seq(double[2]) s, optional(string[3]) o, map(int64, float) m) => (seq(double[2]) t) { t = Identity(s) }"""
FEED = {"x": np.ones((1, 1, 2), np.float32), "n": np.array(7)}
SIMULATED_GPU = Path(sprat.__path__[0]).parents[1] / "lib/libsprat_simulated_gpu.so"


@pytest.fixture
def file(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def session(file):
    return ort.InferenceSession(file)


def python(folder, *arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(sprat.__path__[0]).parent)} | variables
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)


def ports(described):
    return [(port.name, port.type, port.shape) for port in described]


@pytest.mark.parametrize("source", [Path, str, Path.read_bytes])
def test_a_run_gives_a_list_of_the_outputs_that_are_named(file, source):
    session = ort.InferenceSession(source(file), ort.SessionOptions(), [(CPU, {"arena_extend_strategy": "any"})])
    for names, expected in (None, [[[[2, 3]]], -7]), ([], [[[[2, 3]]], -7]), (["m", "y"], [-7, [[[2, 3]]]]):
        outputs = session.run(names, FEED)
        assert isinstance(outputs, list)
        assert [output.tolist() for output in outputs] == expected


def test_the_caller_keeps_the_outputs(session):
    [first] = session.run(["y"], FEED)
    first += 1
    [second] = session.run(["y"], FEED | {"w": np.float32([5, 6])})
    assert (first.tolist(), second.tolist()) == ([[[3, 4]]], [[[5, 6]]])


def test_a_session_describes_its_model(session, file):
    assert ports(session.get_inputs()) == [("x", "tensor(float)", ["batch", None, 2]), ("n", "tensor(int64)", [])]
    assert ports(session.get_overridable_initializers()) == [("w", "tensor(float)", [2])]
    assert [port.name for port in session.get_outputs()] == ["y", "m"]
    assert session.get_modelmeta() == ort.ModelMetadata("maker", {"alphabet": "abc"})
    assert session._model_path == str(file)


def test_containers_have_onnx_runtimes_type_names():
    session = ort.InferenceSession(onnx.parser.parse_model(CONTAINERS).SerializeToString())
    assert ports(session.get_inputs()) == [
        ("s", "seq(tensor(double))", []),
        ("o", "optional(tensor(string))", [3]),
        ("m", "map(int64,tensor(float))", []),
    ]


def test_options_set_the_threads_and_the_sizes(file):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 3
    options.add_free_dimension_override_by_name("batch", 4)
    session = ort.InferenceSession(file, sess_options=options)
    assert session._model.threads == 3
    assert session.get_inputs()[0].shape == [4, None, 2]
    with pytest.raises(AttributeError, match="optimized_model_filepath"):
        options.optimized_model_filepath = "optimized.onnx"


def test_a_run_may_free_the_memory_that_is_kept(session):
    options = ort.RunOptions()
    with pytest.raises(RuntimeError, match="no entry 'a'"):
        options.get_run_config_entry("a")
    assert not options.frees_memory
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert options.frees_memory and options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    assert [session.run(["y"], FEED, options)[0].tolist() for _ in range(2)] == [[[[2, 3]]]] * 2


def test_a_session_pickles(session):
    assert pickle.loads(pickle.dumps(session)).run(["m"], FEED) == [-7]


def test_providers_that_sprat_lacks_are_skipped_with_a_warning(file):
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider"):
        session = ort.InferenceSession(file, providers=["CoreMLExecutionProvider", CPU, CUDA])
    assert session.get_provider_options() == {CPU: {}}
    with pytest.raises(ValueError, match="1 providers, but 2"):
        session.set_providers([CPU], [{}, {}])
    with pytest.raises(ValueError, match="must be a list"):
        session.set_providers(CUDA)


ON_CUDA = f"""
import numpy as np, sprat.ort as ort
print(ort.get_device(), *ort.get_available_providers())
session = ort.InferenceSession("model.onnx")
session.set_providers(["{CUDA}", "{CPU}"], [{{"device_id": "0", "cudnn_conv_algo_search": "DEFAULT"}}, {{}}])
print(session.get_provider_options(), session.run(["y"], {{"x": np.ones((1, 1, 2), "f"), "n": np.array(7)}})[0])
ort.InferenceSession("model.onnx", providers=[("{CUDA}", {{"device_id": 99}})])
"""


def test_asking_for_cuda_without_a_gpu_is_an_error(file):
    done = python(file.parent, "-c", ON_CUDA, SPRAT_CUDA_MODULE="missing.so")
    assert done.stdout == f"CPU {CPU}\n"
    assert re.search("DeviceError: .*CUDA is not available", done.stderr)


@pytest.mark.skipif(not SIMULATED_GPU.exists(), reason="the simulated device was not built")
def test_asking_for_cuda_gives_that_gpu(file):
    done = python(file.parent, "-c", ON_CUDA, SPRAT_CUDA_MODULE=str(SIMULATED_GPU))
    assert done.stdout == f"GPU {CUDA} {CPU}\n{ {CUDA: {'device_id': '0'}, CPU: {}} } [[[2. 3.]]]\n"
    assert "DeviceError" in done.stderr


@pytest.mark.parametrize("all_have_addresses", [False, True])
def test_a_binding_reads_and_writes_the_callers_memory(session, all_have_addresses):
    x, y, m = np.float32([[[1, 2]]]), np.zeros((1, 1, 2), np.float32), np.array(0)
    binding = ort.IOBinding(session)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("n", np.array(7))
    binding.bind_output("m", "cpu", 0, np.int64, [], m.ctypes.data if all_have_addresses else None)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    x += 1
    session.run_with_iobinding(binding)
    assert y.tolist() == [[[4, 9]]]
    assert [output.tolist() for output in binding.copy_outputs_to_cpu()] == [-7, [[[4, 9]]]]

    binding.bind_output("y", "cpu", 0, np.float32, [2], y.ctypes.data)
    with pytest.raises(sprat.InvalidError, match=r"'y' is float32\[1, 1, 2\], but was bound as float32\[2\]"):
        session.run_with_iobinding(binding)
    with pytest.raises(sprat.InvalidError, match="'x' cannot lie at address 0"):
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, 0)
    binding.clear_binding_outputs()
    with pytest.raises(sprat.InvalidError, match="no output is bound"):
        session.run_with_iobinding(binding)


BOUND_ON_CUDA = f"""
from ctypes import *
import numpy as np, sprat.ort as ort

get_table = CDLL("{SIMULATED_GPU}").sprat_cuda_table
get_table.restype = POINTER(CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_void_p))
_version, _last_message, open_device, _close, allocate = get_table()[:5]
device, memory = c_void_p(), c_void_p()
assert open_device(0, byref(device), create_string_buffer(1024), 0) == allocate(device, 16, 0, byref(memory)) == 0

session = ort.InferenceSession("model.onnx", providers=["{CUDA}"])
x, y, m = np.float32([[[1, 2]]]), np.zeros((1, 1, 2), np.float32), np.array(0)
binding = session.io_binding()
binding.bind_cpu_input("n", np.array(7))
binding.bind_output("m", "cpu", 0, np.int64, [], m.ctypes.data)
way = [("cpu", x.ctypes.data), ("cuda", memory.value), ("cpu", y.ctypes.data)]
for (source, start), (target, end) in zip(way, way[1:]):
    binding.bind_input("x", source, 0, np.float32, x.shape, start)
    binding.bind_output("y", target, 0, np.float32, x.shape, end)
    session.run_with_iobinding(binding)
print(y, m)
binding.bind_output("m")
session.run_with_iobinding(binding)
"""


@pytest.mark.skipif(not SIMULATED_GPU.exists(), reason="the simulated device was not built")
def test_a_binding_may_name_the_gpus_memory(file):
    """One run writes to it, and the next reads it. It comes straight from the module's table."""
    done = python(file.parent, "-c", BOUND_ON_CUDA, SPRAT_CUDA_MODULE=str(SIMULATED_GPU))
    assert done.stdout == "[[[ 4. 18.]]] -7\n", done.stderr
    assert "every output must be bound to an address" in done.stderr


def test_type_names_become_numpys_types():
    names = ["tensor(float)", "tensor(double)", "tensor(bool)", "tensor(float16)"]
    assert list(map(TypeHelper.ort_type_to_numpy_type, names)) == [np.float32, np.float64, np.bool_, np.float16]
    for name in "tensor(string)", "seq(tensor(float))":
        with pytest.raises(ValueError, match="tensor"):
            TypeHelper.ort_type_to_numpy_type(name)


SCRIPT = """
import importlib.metadata, multiprocessing, sys
import onnxruntime, neighbour
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.transformers.io_binding_helper import TypeHelper

def refusal():
    try:
        onnxruntime.InferenceSession(b"no model")
    except InvalidArgument as error:
        return type(error).__name__

if __name__ == "__main__":
    assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(refusal), *sys.argv[1:])
    sys.exit(3)
"""


@pytest.mark.parametrize(("folder", "program"), [(".", ["own/script.py"]), ("own", ["-m", "script"])])
def test_an_unchanged_program_and_its_workers_run_on_sprat(tmp_path, folder, program):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/script.py").write_text(SCRIPT)
    (tmp_path / "own/neighbour.py").touch()
    done = python(tmp_path / folder, "-m", "sprat.ort", *program, "-m", "--help", "--", "a")
    assert (done.stdout, done.stderr, done.returncode) == ("InvalidError -m --help -- a\n", "", 3)


def test_a_missing_script_is_named(tmp_path):
    assert "there is no file gone.py" in python(tmp_path, "-m", "sprat.ort", "gone.py").stderr


def test_install_hides_another_onnxruntime_unless_it_comes_too_late(tmp_path):
    (tmp_path / "onnxruntime.py").touch()
    install = "import sprat.ort; sprat.ort.install()"
    done = python(tmp_path, "-c", f"{install}; import onnxruntime; {install}; print(onnxruntime.get_device.__module__)")
    assert done.stdout.startswith("sprat.ort")
    assert "already imported" in python(tmp_path, "-c", f"import onnxruntime; {install}").stderr
