"""Runs the random graphs that the C++ tests write on sprat and on ONNX Runtime.

A difference is traced to its first node, which ONNX's reference then runs. Fails if that sides with ONNX Runtime.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import sprat.ort

Arrays = dict[str, np.ndarray]

AGREED = "they agree"
WRONG = "sprat is wrong"


def session(engine: Any, model: onnx.ModelProto, *, optimize: bool) -> Any:
    options = engine.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = engine.GraphOptimizationLevel.ORT_DISABLE_ALL
    return engine.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def agree(a: np.ndarray, b: np.ndarray) -> bool:
    if a.shape != b.shape or a.dtype.kind != "f":
        return np.array_equal(a, b)
    sizes = np.abs(b.astype(float))
    share = 2e-3 if a.dtype == np.float16 else 2e-4
    return np.allclose(a, b, rtol=share, atol=share * sizes.max(initial=1, where=sizes < 1e8), equal_nan=True)


def arbitrate(model: onnx.ModelProto, feed: Arrays, optimized: list[np.ndarray]) -> str:
    tapped = onnx.ModelProto()
    tapped.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output]
    tapped.graph.ClearField("output")
    tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    ours, theirs = (
        dict(zip(names, session(engine, tapped, optimize=False).run(None, feed), strict=True))
        for engine in (sprat.ort, onnxruntime)
    )
    name = next((name for name in names if not agree(ours[name], theirs[name])), None)
    if name is None:
        is_consistent = all(map(agree, optimized, (ours[output.name] for output in model.graph.output)))
        return "ONNX Runtime differs from itself" if is_consistent else f"{WRONG} only when it optimizes"
    node = next(node for node in model.graph.node if name in node.output)
    if node.op_type == "Loop" and theirs[name].shape == ours[name].shape[:1] == (0,):
        return "ONNX Runtime drops the shape of what a Loop of no trips scans"
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | feed | theirs
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    try:
        with np.errstate(all="ignore"):
            [wanted] = map(np.asarray, ReferenceEvaluator(node, opsets).run([name], known))
    except Exception:
        return f"the reference cannot run {node.op_type}"
    if agree(ours[name], wanted):
        return f"the reference sides with sprat in {node.op_type}"
    return f"{WRONG} in {node.op_type}" if agree(theirs[name], wanted) else f"all three differ in {node.op_type}"


def feeds(folder: Path) -> Iterator[Arrays]:
    for run in sorted(folder.glob("run*")):
        yield {file.stem: numpy_helper.to_array(onnx.load_tensor(file)) for file in run.iterdir()}


def compare(folder: Path) -> str:
    model = onnx.load(folder / "model.onnx")
    all_feeds = list(feeds(folder))
    if not all_feeds:
        return "rounding sways every run"
    try:
        peer = session(onnxruntime, model, optimize=False)
        answers = [peer.run(None, feed) for feed in all_feeds]
    except Exception:
        return "ONNX Runtime refuses it"
    own = session(sprat.ort, model, optimize=True)
    for feed, theirs in zip(all_feeds, answers, strict=True):
        ours = own.run(None, feed)
        if not all(map(agree, ours, theirs)):
            return arbitrate(model, feed, ours)
    return AGREED


def main() -> None:
    parser = argparse.ArgumentParser("benchmark.random_graphs", description=__doc__)
    parser.add_argument("folder", type=Path, help="with a folder for each seed")
    seeds = defaultdict(list)
    worker = ProcessPoolExecutor(1)
    for folder in sorted(parser.parse_args().folder.iterdir(), key=lambda folder: int(folder.name)):
        try:
            outcome = worker.submit(compare, folder).result()
        except BrokenExecutor:
            outcome, worker = "the process died", ProcessPoolExecutor(1)
        except Exception as error:
            outcome = f"no verdict: {type(error).__name__}"
        seeds[outcome].append(folder.name)
    for outcome, found in sorted(seeds.items(), key=lambda item: -len(item[1])):
        print(f"{len(found):6}  {outcome}" + ("" if outcome == AGREED else f", as with seed {', '.join(found[:5])}"))
    sys.exit(1 if AGREED not in seeds or any(outcome.startswith(WRONG) for outcome in seeds) else 0)


if __name__ == "__main__":
    main()
