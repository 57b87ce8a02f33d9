"""What calling from Python costs: on a model of one node, from two threads, and beside `sprat bench`."""

import argparse
import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import sprat
from benchmark.case import Case
from benchmark.engines import Engine
from benchmark.models import find_or_build
from benchmark.peer import measure
from benchmark.scenarios import Row

CALLS = ["model(x)", "model(x=x)", "model.run({'x': x})", "session.run(None, {'x': x})"]
COUNT = 10_000


def time_one_node(rounds: int) -> dict[str, float]:
    """The median microseconds of each way of calling."""
    builder = sprat.Builder()
    builder.output("y", builder.node("Relu", builder.input("x", np.float32, [1, 4])))
    with tempfile.NamedTemporaryFile() as file:
        builder.save(file.name)
        model, session = sprat.load(file.name), onnxruntime.InferenceSession(file.name)
    names = {"model": model, "session": session, "x": np.ones((1, 4), np.float32)}
    times = {call: timeit.repeat(call, number=COUNT, repeat=rounds, globals=names) for call in CALLS}
    return {call: 1e6 * statistics.median(seconds) / COUNT for call, seconds in times.items()}


def time_model(command: Engine, case: Case, seconds: float) -> Row:
    """On a model of one thread. Each figure from Python is beside the command's."""
    run = partial(sprat.load(case.model, threads=1).run_list, case.inputs())
    flags = [*case.input_flags(), "--threads", "1", "--callers"]
    ours = [measure([run] * callers, seconds) for callers in (1, 2)]
    its = [command.bench(case, seconds, *flags, str(callers)) for callers in (1, 2)]
    return {
        "Python, ms": ours[0]["median_ms"],
        "Command, ms": its[0]["median_ms"],
        "Python, gain from 2 callers": ours[1]["runs_per_second"] / ours[0]["runs_per_second"],
        "Command, gain from 2 callers": its[1]["runs_per_second"] / its[0]["runs_per_second"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sprat", required=True, help="the command")
    parser.add_argument("--models", required=True, type=Path, help="the folder in which the models are built and kept")
    parser.add_argument("--only", nargs="*", default=["silero_vad", "mobilenet_v2", "minilm", "resnet50"])
    parser.add_argument("--seconds", type=float, default=1, help="how long each timing lasts [1]")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the median of so many [5]")
    args = parser.parse_args()

    for call, microseconds in time_one_node(args.rounds).items():
        print(f"{call:30} {microseconds:.2f} µs")
    for name in args.only:
        case = find_or_build(args.models, name)
        rows = [time_model(Engine("sprat", [args.sprat]), case, args.seconds) for _ in range(args.rounds)]
        medians = (f"{column}: {statistics.median(row[column] for row in rows):.3g}" for column in rows[0])
        print(f"{name:15}", "; ".join(medians), flush=True)


if __name__ == "__main__":
    main()
