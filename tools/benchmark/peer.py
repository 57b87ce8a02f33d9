"""ONNX Runtime or OpenVINO behind the flags of `sprat run` and `sprat bench`.

A peer gets its best settings: all optimizations, the latency hint, and shapes fixed at load.
"""

import argparse
import importlib
import json
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmark.case import Arrays, write_arrays

Runner = Callable[[], list[np.ndarray]]
WARM_UP_SECONDS = 0.3


def load_onnxruntime(args: argparse.Namespace, ports: list[onnx.ValueInfoProto], feed: Arrays) -> list[Runner]:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = args.threads, 4
    for port in ports:
        for dim, size in zip(port.type.tensor_type.shape.dim, feed[port.name].shape, strict=True):
            if dim.dim_param:
                options.add_free_dimension_override_by_name(dim.dim_param, size)
    session = ort.InferenceSession(args.model, options, ["CPUExecutionProvider"])
    return [lambda: session.run(None, feed) for _ in range(args.callers)]


def load_openvino(args: argparse.Namespace, ports: list[onnx.ValueInfoProto], feed: Arrays) -> list[Runner]:
    import openvino as ov

    core = ov.Core()
    model = core.read_model(args.model)
    used = {name for port in model.inputs for name in port.names}
    feed = {name: array for name, array in feed.items() if name in used}
    model.reshape({name: list(array.shape) for name, array in feed.items()})
    # Left to itself, OpenVINO would compute in bfloat16 on a CPU that has it.
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": args.threads, "INFERENCE_PRECISION_HINT": "f32"}
    if args.callers > 1:
        settings["NUM_STREAMS"] = args.callers
    compiled = core.compile_model(model, "CPU", settings)

    def runner() -> Runner:
        request = compiled.create_infer_request()
        return lambda: list(request.infer(feed, share_inputs=True, share_outputs=True).to_tuple())

    return [runner() for _ in range(args.callers)]


PEERS = {"onnxruntime": load_onnxruntime, "openvino": load_openvino}


def time_caller(runner: Runner, seconds: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        runner()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def time_callers(runners: list[Runner], seconds: float) -> list[float]:
    """Both peers release Python's lock while they run."""
    with ThreadPoolExecutor() as pool:
        others = [pool.submit(time_caller, runner, seconds) for runner in runners[1:]]
        return time_caller(runners[0], seconds) + [ms for other in others for ms in other.result()]


def measure(runners: list[Runner], seconds: float) -> dict[str, float]:
    [first_run_ms] = time_caller(runners[0], 0)
    time_callers(runners, WARM_UP_SECONDS)
    start = time.perf_counter()
    times = time_callers(runners, seconds)
    rate = len(times) / (time.perf_counter() - start)
    return {"first_run_ms": first_run_ms, "median_ms": statistics.median(times), "runs_per_second": rate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("verb", choices=["run", "bench"])
    parser.add_argument("model")
    parser.add_argument("-i", dest="inputs", type=Path, action="append", default=[])
    parser.add_argument("-o", dest="output", type=Path)
    parser.add_argument("--format", choices=["pb"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--callers", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    graph = onnx.load(args.model, load_external_data=False).graph
    feed = {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in map(onnx.load_tensor, args.inputs)}
    importlib.import_module(args.peer)  # Not part of the load time.

    start = time.perf_counter()
    runners = PEERS[args.peer](args, list(graph.input), feed)
    load_ms = 1e3 * (time.perf_counter() - start)
    if args.verb == "run":
        write_arrays(args.output, "output", dict(zip((port.name for port in graph.output), runners[0](), strict=True)))
    else:
        print(json.dumps({"load_ms": load_ms, **measure(runners, args.seconds)}))


if __name__ == "__main__":
    main()
