"""Starts sprat-server on a free port of loopback, talks to it, and writes the models that it serves."""

import http.client
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype

ROOT = Path(__file__).parents[2]
COMMAND = Path(os.environ.get("SPRAT", ROOT / "build/bin/sprat")).resolve()
SERVER = COMMAND.with_name("sprat-server")
PATIENCE = 60  # Seconds. Only a failing test waits that long.
FOREVER = 2**62  # Trips of a loop.

# Looks up `keys` in a table of squares. It first loops as often as the largest of `trips` says, and tells each row how
# many rows the run had, which no real model should.
LOOKUP = """
lookup (int64[n, k] keys, int64[n] trips) => (float[n, k] squares, int64[n] rows, float[n] turns)
<float[5] table = {0, 1, 4, 9, 16}, float zero = {0}, float one = {1}, bool go = {1}> {
  squares = Gather(table, keys)
  n = Shape(trips)
  rows = Expand(n, n)
  most = ReduceMax<keepdims = 0>(trips)
  total = Loop(most, go, zero) <body = turn (int64 i, bool on, float sum) => (bool again, float more) {
    again = Identity(on)
    more = Add(sum, one)
  }>
  turns = Expand(total, n)
}"""
ARITHMETIC = """
arithmetic (float[n, 2] a, float[n, 2] b) => (float[n, 2] sum, float[n, 2] difference) {
  sum = Add(a, b)
  difference = Sub(a, b)
}"""


def write_model(folder, text):
    """From ONNX's text format. The file is named after the graph."""
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + text)
    file = folder / f"{model.graph.name}.onnx"
    onnx.save(model, file)
    return file


def tensor(name, data, datatype="FP32", **fields):
    """An input of a request in JSON."""
    return {"name": name, "datatype": datatype, "shape": list(np.shape(data)), "data": data} | fields


def lookup_request(keys, trips=0, **parameters):
    inputs = [tensor("keys", keys, "INT64"), tensor("trips", [trips] * len(keys), "INT64")]
    return {"inputs": inputs, "parameters": parameters}


def triton_input(name, array, binary=True):
    given = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return given.set_data_from_numpy(array, binary_data=binary)


def wait_for(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.002)


class Call:
    """One request, which is sent at once. Its answer can be read later."""

    def __init__(self, port, method, path, body=None, headers=None):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self.connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})

    def answer(self):
        return Answer(self.connection.sock)

    def hang_up(self):
        self.connection.close()


class Answer:
    def __init__(self, connection):
        response = http.client.HTTPResponse(connection)
        response.begin()
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def outputs(self):
        assert self.status == 200, self.body
        return {output["name"]: output["data"] for output in self.json["outputs"]}

    @property
    def refusal(self):
        assert self.headers["Content-Type"] == "application/json"
        assert list(self.json) == ["error"]
        return self.status, self.json["error"]


class Server:
    def __init__(self, *arguments):
        self.process = subprocess.Popen(
            [SERVER, "--port", "0", *map(str, arguments)], stdout=subprocess.PIPE, text=True
        )
        self.port = int(re.fullmatch(r"Listening on http://127\.0\.0\.1:(\d+)\n", self.process.stdout.readline())[1])

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        """Every test also shows that the server ends cleanly."""
        try:
            if not failure:
                self.process.terminate()
                assert self.process.wait(PATIENCE) == 0
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def client(self, **options):
        return triton.InferenceServerClient(f"127.0.0.1:{self.port}", **options)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def call(self, *request):
        return Call(self.port, *request)

    def get(self, path):
        return self.call("GET", path).answer()

    def post(self, model, body, headers=None):
        return self.call("POST", f"/v2/models/{model}/infer", body, headers)

    def infer(self, *request):
        return self.post(*request).answer()

    def metrics(self):
        lines = [line.rpartition(" ") for line in self.get("/metrics").body.decode().split("\n")[:-1]]
        return {series: float(value) for series, _, value in lines if not series.startswith("#")}

    def total(self, prefix):
        return sum(value for series, value in self.metrics().items() if series.startswith(prefix))

    def wait_for_total(self, prefix, value):
        wait_for(lambda: self.total(prefix) == value)

    def occupy(self):
        """Keeps a runner of `lookup` busy until the call hangs up. The run has too many rows for others to join it."""
        runs = self.total("sprat_batch_requests_count")
        call = self.post("lookup", lookup_request([[0]] * 100, FOREVER))
        self.wait_for_total("sprat_batch_requests_count", runs + 1)
        return call

    def queue(self, *requests):
        """Calls that wait, in this order, while `lookup` is occupied."""
        calls = []
        for request in requests:
            calls.append(self.post("lookup", request))
            self.wait_for_total("sprat_inferences_queued", len(calls))
        return calls
