"""Starting, limits, overload, metrics and shutdown."""

import json
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from serving import (
    ARITHMETIC,
    COMMAND,
    FOREVER,
    LOOKUP,
    PATIENCE,
    ROOT,
    SERVER,
    Answer,
    Server,
    lookup_request,
    tensor,
    triton_input,
    wait_for,
    write_model,
)
from tritonclient.utils import InferenceServerException

SMALL = lookup_request([[3]])
POST = b"POST /v2/models/lookup/infer HTTP/1.1\r\nContent-Length: %d\r\n\r\n"
FILL = "fill (int64[1] size) => (float[n] y) { y = ConstantOfShape(size) }"


@pytest.fixture
def lookup(tmp_path):
    return write_model(tmp_path, LOOKUP)


def failure(*arguments):
    done = subprocess.run([SERVER, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == ""
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["missing.onnx"], 1, "model 'missing': "),
        (["=a.onnx"], 2, "expected a name and a version"),
        (["lookup=a.onnx"], 2, "its name and version are taken"),
        (["--batch", "other"], 2, "--batch other: no model has this name"),
        (["--max-queue", "0"], 2, "--max-queue"),
        (["--max-held-size", "1"], 2, "no less than --max-request-size"),
        (["--host", "nonsense"], 1, "cannot listen on the IP address nonsense"),
    ],
)
def test_wrong_arguments(lookup, arguments, status, cause):
    code, message = failure("--port", 0, lookup, *arguments)
    assert code == status
    assert cause in message


def test_a_port_in_use(lookup):
    with Server(lookup) as server:
        code, message = failure("--port", server.port, lookup)
        assert code == 1
        assert f"port {server.port}: Address already in use" in message


@pytest.mark.parametrize(
    ("ports", "cause"),
    [
        ("(float[1, 2] x) => (float[1, 2] y)", "'x' is float32[1, 2]"),
        ("(float[n, m] x) => (float[m, n] y)", "'y' is float32[m, n]"),
        ("(seq(float[n]) x) => (seq(float[n]) y)", "which the protocol cannot carry"),
    ],
)
def test_a_model_that_cannot_be_batched_or_fed(tmp_path, ports, cause):
    operator = "Identity" if "seq" in ports else "Transpose"
    code, message = failure("--port", 0, write_model(tmp_path, f"m {ports} {{ y = {operator}(x) }}"), "--batch", "m")
    assert code == 1
    assert cause in message


def test_a_full_queue_sheds_load(lookup):
    with Server(lookup, "--max-queue", 3) as server:
        occupant = server.occupy()
        calls = server.queue(SMALL, SMALL)
        shed = server.infer("lookup", SMALL)
        assert (shed.refusal, shed.headers["Retry-After"]) == ((503, "the model's queue is full"), "1")
        assert server.get("/v2/health/ready").status == 200
        occupant.hang_up()
        assert [call.answer().outputs["squares"] for call in calls] == [[9], [9]]
        assert server.infer("lookup", SMALL).status == 200


def test_a_deadline_passes_in_the_queue(lookup):
    with Server(lookup) as server:
        occupant = server.occupy()
        late = server.infer("lookup", lookup_request([[3]], timeout=1000))
        assert late.refusal == (504, "the deadline passed in the queue")
        occupant.hang_up()


def test_a_deadline_stops_a_run(lookup):
    inputs = [triton_input("keys", np.int64([[1]])), triton_input("trips", np.int64([FOREVER]))]
    with Server(lookup, "--timeout", 3_600_000) as server, server.client() as client:
        with pytest.raises(InferenceServerException, match=r"\[504\] .*deadline"):
            client.infer("lookup", inputs, timeout=20_000)
        assert server.infer("lookup", lookup_request([[3]], 5)).outputs["turns"] == [5]


def test_a_client_cannot_lengthen_the_deadline(lookup):
    with Server(lookup, "--timeout", 20) as server:
        assert server.infer("lookup", lookup_request([[3]], FOREVER, timeout=FOREVER)).status == 504


def test_a_second_runner_serves_while_the_first_is_busy(lookup):
    with Server(lookup, "--runners", 2) as server:
        occupant = server.occupy()
        assert server.infer("lookup", SMALL).outputs["squares"] == [9]
        occupant.hang_up()


def test_a_models_names_stay_text(tmp_path):
    file = write_model(tmp_path, "odd (float[n] x) => (float[n] plain) { plain = Neg(x) }")
    model = file.read_bytes().replace(b"plain", b'\x1b"\n\xffy')
    file.write_bytes(model)
    with Server(file) as server:
        assert server.infer("odd", {"inputs": [tensor("x", [1])]}).outputs == {'\x1b"\n?y': [-1]}
    file.write_bytes(model.replace(b"Neg", b"\x1b\n\xff"))
    assert failure(file, "--port", 0)[1].endswith("unsupported operator: \\x1b\\x0a\\xff\n")


def test_the_memory_limit_fails_one_request(tmp_path):
    with Server(write_model(tmp_path, FILL), "--max-run-memory", 8) as server:
        status, message = server.infer("fill", {"inputs": [tensor("size", [10**7], "INT64")]}).refusal
        assert status == 413
        assert "memory limit" in message
        assert server.infer("fill", {"inputs": [tensor("size", [2], "INT64")]}).outputs == {"y": [0, 0]}


def test_limits_on_a_request(lookup):
    with Server(lookup, "--max-request-size", 1, "--max-elements", 6, "--max-json-values", 40) as server:
        too_long = (413, "the body exceeds 1048576 bytes")
        assert server.infer("lookup", bytes(20 << 20)).refusal == too_long
        assert server.infer("lookup", iter([bytes(1 << 19)] * 3)).refusal == too_long
        too_many = (413, "with input 'trips', the request exceeds 6 elements")
        assert server.infer("lookup", lookup_request([[1] * 6])).refusal == too_many
        assert server.infer("lookup", lookup_request([[1] * 5])).status == 200
        assert "more than 40 values" in server.infer("lookup", SMALL | {"extra": [0] * 40}).refusal[1]
        assert server.infer("lookup", SMALL | {"id": '",[{' * 40}).status == 200


def test_bodies_in_memory_are_bounded_together(lookup):
    large = SMALL | {"id": "a" * 700_000}
    with Server(lookup, "--max-request-size", 1, "--max-held-size", 1) as server:
        occupant = server.occupy()
        [waiting] = server.queue(large)
        assert server.infer("lookup", large).refusal == (503, "the bodies in memory exceed 1048576 bytes")
        occupant.hang_up()
        assert waiting.answer().status == 200
        wait_for(lambda: server.infer("lookup", large).status == 200)


def test_over_the_limit_on_connections_only_probes_are_served(lookup):
    with Server(lookup, "--max-connections", 1) as server:
        with server.connect():
            assert server.infer("lookup", SMALL).refusal == (503, "more than 1 connections are open")
            assert server.get("/v2/health/live").status == 200
        wait_for(lambda: server.infer("lookup", SMALL).status == 200)


def test_slow_and_idle_clients_are_dropped(lookup):
    with Server(lookup, "--client-timeout", 100, "--idle-timeout", 100) as server:
        with server.connect() as idle, server.connect() as stalled:
            stalled.sendall(b"GET /v2 HT")
            assert (idle.recv(1), stalled.recv(1)) == (b"", b"")
        with server.connect() as trickling, pytest.raises(ConnectionError):
            trickling.sendall(POST % 10**6)
            wait_for(lambda: trickling.sendall(b" "))


def test_a_client_that_does_not_read_cannot_hold_up_shutdown(tmp_path):
    request = {"inputs": [tensor("size", [10**7], "INT64")], "parameters": {"binary_data_output": True}}
    with Server(write_model(tmp_path, FILL), "--client-timeout", 500) as server:
        deaf = server.post("fill", request)
        assert deaf.connection.sock.recv(12) == b"HTTP/1.1 200"


def test_an_idle_server_uses_no_cpu(lookup):
    with Server(lookup, "--batch", "lookup") as server, server.connect():
        assert server.infer("lookup", SMALL).status == 200
        before = server.total("process_cpu_seconds_total")
        time.sleep(0.5)
        assert server.total("process_cpu_seconds_total") - before < 0.05


def test_metrics(lookup):
    labels = r'model="a\"b\\c\nd",version="1"'
    with Server(f'a"b\\c\nd={lookup}') as server:
        for request in (SMALL, SMALL, {}):
            server.infer("a%22b%5Cc%0Ad", request)
        server.infer("stranger", SMALL)
        metrics = server.metrics()
        assert server.get("/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert {
        series: value for series, value in metrics.items() if series.startswith("sprat_") and "_total" in series
    } == {
        'sprat_http_responses_total{code="200"}': 2,
        'sprat_http_responses_total{code="400"}': 1,
        'sprat_http_responses_total{code="404"}': 1,
        f'sprat_inferences_total{{{labels},code="200"}}': 2,
        f'sprat_inferences_total{{{labels},code="400"}}': 1,
    }
    assert metrics[f"sprat_inferences_in_flight{{{labels}}}"] == 0
    assert metrics[f"sprat_inference_seconds_count{{{labels}}}"] == 3
    assert metrics[f'sprat_run_seconds_bucket{{{labels},le="+Inf"}}'] == 2
    assert metrics[f'sprat_batch_requests_bucket{{{labels},le="1"}}'] == 2
    assert metrics["process_resident_memory_bytes"] > 1e6
    page = (ROOT / "docs/server.md").read_text()
    assert [series for series in metrics if re.sub(r"(_bucket|_sum|_count)?(\{.*)?$", "", series) not in page] == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_finishes_accepted_requests_and_takes_no_more(lookup, number):
    text = json.dumps(SMALL).encode()
    with Server(lookup) as server, server.connect() as idle, server.connect() as half_sent:
        half_sent.sendall(POST % len(text) + text[:10])
        occupant = server.occupy()
        [waiting] = server.queue(SMALL)
        server.process.send_signal(number)
        wait_for(lambda: server.infer("lookup", {}).status == 503)
        assert server.infer("lookup", SMALL).refusal == (503, "the server is shutting down")
        with server.client() as client:
            assert (client.is_server_live(), client.is_server_ready(), client.is_model_ready("lookup")) == (
                True,
                False,
                False,
            )
        occupant.hang_up()
        assert waiting.answer().outputs["squares"] == [9]
        half_sent.sendall(text[10:])
        last = Answer(half_sent)
        assert (last.outputs["squares"], last.headers["Connection"]) == ([9], "close")
        assert server.process.wait(PATIENCE) == 0
        assert idle.recv(1) == b""


def test_it_serves_unready_during_the_delay_and_a_second_signal_ends_it(lookup):
    server = Server(lookup, "--shutdown-delay", 3_600_000)
    try:
        server.process.terminate()
        wait_for(lambda: server.get("/v2/health/ready").json == {"ready": False})
        assert server.infer("lookup", SMALL).outputs["squares"] == [9]
        server.process.terminate()
        assert server.process.wait(PATIENCE) == -signal.SIGTERM
    finally:
        server.kill()


def test_the_docs_have_every_flag():
    flags = set(re.findall(r"--[a-z-]+", subprocess.check_output([SERVER, "--help"], text=True))) - {"--help"}
    assert set(re.findall(r"^\| `(--[a-z-]+)", (ROOT / "docs/server.md").read_text(), re.M)) == flags


def test_the_load_test_runs(tmp_path):
    flags = ["--batch", "--rounds", "1", "--seconds", "0.05", "--least-share", "0"]
    command = [
        sys.executable,
        ROOT / "examples/server/load_test.py",
        COMMAND,
        write_model(tmp_path, ARITHMETIC),
        *flags,
    ]
    assert len(re.findall(r"^Passed: \d+ right answers", subprocess.check_output(command, text=True), re.M)) == 2
