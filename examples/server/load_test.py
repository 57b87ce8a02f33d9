"""Loads a server of its own over loopback, and compares its throughput with that of `sprat bench`.

The model takes float32 and gives float32. Free sizes are taken as 1. It fails if an answer is wrong, if the throughput
is too low, or if resident memory keeps growing.
"""

import argparse
import http.client
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

JSON_LENGTH = "Inference-Header-Content-Length"
SAMPLES = 8
MOST_ERROR = 1e-4  # Relative. A batch may sum in another order than a single run.
MOST_GROWTH = 0.05  # Of resident memory, from the first round to the last.


@dataclass
class Sample:
    """A request that is ready to send, so that the clients take little of the cores that they share with the server."""

    body: bytes
    headers: dict[str, str]
    answer: np.ndarray  # All outputs, end to end.
    flags: list[str]  # That give the command the same inputs.


@dataclass
class Server:
    port: int

    def connect(self) -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def get(self, path: str) -> str:
        with self.connect() as connection:
            connection.request("GET", path)
            return connection.getresponse().read().decode()

    def resident_mb(self) -> float:
        return float(re.findall(r"^process_resident_memory_bytes (\S+)", self.get("/metrics"), re.M)[0]) / 1e6


@contextmanager
def serving(command: list[str | Path]) -> Iterator[Server]:
    with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = process.stdout.readline() or sys.exit("the server did not start")
            yield Server(int(address.rpartition(":")[2]))
        finally:
            process.terminate()
    if process.returncode != 0:
        sys.exit(f"the server ended with status {process.returncode}")


def make_sample(sprat: Path, model: Path, metadata: dict[str, Any], seed: int, folder: Path) -> Sample:
    """Random inputs, and what `sprat run` makes of them."""
    random = np.random.default_rng(seed)
    inputs, data, flags = [], b"", []
    folder.mkdir()
    for index, port in enumerate(metadata["inputs"]):
        array = random.standard_normal([abs(size) for size in port["shape"]], np.float32)
        np.save(folder / f"{index}.npy", array)
        flags += ["-i", f"{port['name']}={folder}/{index}.npy"]
        inputs.append(port | {"shape": array.shape, "parameters": {"binary_data_size": array.nbytes}})
        data += array.tobytes()
    subprocess.run([sprat, "run", model, *flags, "-o", folder / "out"], stdout=subprocess.DEVNULL, check=True)
    files = sorted((folder / "out").iterdir(), key=lambda file: int(file.name.partition("_")[0]))
    answer = np.concatenate([np.load(file).ravel() for file in files])
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    return Sample(text + data, {JSON_LENGTH: str(len(text))}, answer, flags)


def call_until(server: Server, samples: Iterator[Sample], end: float) -> list[float]:
    """One client. It checks each answer, and gives the seconds of each call."""
    times: list[float] = []
    with server.connect() as connection:
        while (start := time.monotonic()) < end or not times:
            sample = next(samples)
            connection.request("POST", "/v2/models/model/infer", sample.body, sample.headers)
            response = connection.getresponse()
            body = response.read()
            times.append(time.monotonic() - start)
            if response.status != 200:
                sys.exit(f"status {response.status}: {body.decode()}")
            answer = np.frombuffer(body[int(response.headers[JSON_LENGTH]) :], np.float32)
            if not np.linalg.norm(answer - sample.answer) <= MOST_ERROR * np.linalg.norm(sample.answer):
                sys.exit("an answer differs from that of `sprat run`")
    return times


def load(server: Server, samples: list[Sample], clients: int, seconds: float) -> tuple[float, list[float]]:
    """Requests a second, and the seconds of each. Clients send different samples, so that a mix-up would show."""
    start = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        turns = [islice(cycle(samples), first, None) for first in range(clients)]
        calls = [pool.submit(call_until, server, turn, start + seconds) for turn in turns]
        times = [each for call in calls for each in call.result()]
    return len(times) / (time.monotonic() - start), times


def bench(sprat: Path, model: Path, sample: Sample, seconds: float) -> float:
    report = subprocess.check_output([sprat, "bench", model, *sample.flags, "--json", "--seconds", str(seconds)])
    return float(json.loads(report)["runs_per_second"])


def measure(options: argparse.Namespace, flags: list[str]) -> bool:
    """Bench and server take turns, so that both meet the same state of the machine."""
    print(f"\nsprat-server {' '.join([options.model.name, *flags])}, with {options.clients} clients")
    print(f"{'Round':>5} {'Bench/s':>9} {'Server/s':>9} {'Share':>7} {'Median ms':>10} {'Resident MB':>12}")
    shares, resident, answers = [], [], 0
    command = [options.sprat.with_name("sprat-server"), f"model={options.model}", *flags]
    with serving(command) as server, tempfile.TemporaryDirectory() as folder:
        metadata = json.loads(server.get("/v2/models/model"))
        samples = [make_sample(options.sprat, options.model, metadata, i, Path(folder, str(i))) for i in range(SAMPLES)]
        load(server, samples, options.clients, options.seconds / 2)  # Until its buffers have grown.
        for turn in range(1, options.rounds + 1):
            alone = bench(options.sprat, options.model, samples[turn % SAMPLES], options.seconds)
            served, times = load(server, samples, options.clients, options.seconds)
            shares.append(served / alone)
            resident.append(server.resident_mb())
            answers += len(times)
            median_ms = 1e3 * statistics.median(times)
            print(f"{turn:5} {alone:9.1f} {served:9.1f} {shares[-1]:7.1%} {median_ms:10.1f} {resident[-1]:12.1f}")
    share, growth = statistics.median(shares), resident[-1] / resident[0] - 1
    passed = bool(share >= options.least_share and growth <= MOST_GROWTH)
    verdict = "Passed" if passed else "FAILED"
    print(f"{verdict}: {answers} right answers, {share:.1%} of bench's throughput, memory {growth:+.1%}")
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("sprat", type=Path, help="the command, with sprat-server beside it")
    parser.add_argument("model", type=Path)
    parser.add_argument("--batch", action="store_true", help="also measure with batching; rows must be independent")
    parser.add_argument("--clients", type=int, default=8, help="connections, each with one request at a time")
    parser.add_argument("--rounds", type=int, default=5, help="turns of bench and server")
    parser.add_argument("--seconds", type=float, default=4, help="of each turn")
    parser.add_argument("--least-share", type=float, default=0.9, help="of bench's throughput, in the median round")
    options = parser.parse_args()
    passed = measure(options, [])
    if options.batch:
        passed &= measure(options, ["--batch", "model"])
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
