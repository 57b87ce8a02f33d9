"""The Open Inference Protocol, as Triton's own client and plain HTTP see it."""

import json
import struct
import subprocess

import numpy as np
import pytest
import tritonclient.http as triton
from serving import ARITHMETIC, COMMAND, Answer, Server, tensor, triton_input, write_model
from tritonclient.utils import InferenceServerException

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = {"float16": "float16", "float32": "float", "float64": "double"}
ONNX_TYPES = {name: name for name in [*INTEGERS, "bool", "string", "bfloat16"]} | FLOATS
OTHERS = [
    "arithmetic (float[n, 2] a, float[n, 2] b) => (float[n, 2] product) { product = Mul(a, b) }",
    "scalar (float x, float factor) => (float y) <float factor = {2}> { y = Mul(x, factor) }",
    "listing (float[n] x) => (seq(float[n]) list, float[n] y) { list = SequenceConstruct(x)  y = Neg(x) }",
]
A, B = [[1, 2], [3, 4]], [[10, 20], [30, 40]]
INPUTS = [tensor("a", A), tensor("b", B)]
JSON_LENGTH = "Inference-Header-Content-Length"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    echoes = [
        f"echo_{name} ({kind}[n, m] x) => ({kind}[n, m] y) {{ y = Identity(x) }}" for name, kind in ONNX_TYPES.items()
    ]
    old, *others = (write_model(folder, text) for text in OTHERS + echoes)
    old = old.rename(folder / "old.onnx")
    new, compiled = write_model(folder, ARITHMETIC), folder / "compiled.sprat"
    subprocess.run([COMMAND, "compile", new, "-o", compiled], check=True, capture_output=True)
    with Server(f"arithmetic:1={old}", f"arithmetic:2={new}", f"résumé 1={new}", compiled, *others) as started:
        yield started


@pytest.fixture
def client(server):
    with server.client() as opened:
        yield opened


def test_health(server, client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("arithmetic")
    assert client.is_model_ready("arithmetic", "1")
    assert not client.is_model_ready("arithmetic", "3")
    assert not client.is_model_ready("geometry")
    assert server.get("/v2/health/live").json == {"live": True}
    assert server.get("/v2/models/arithmetic/ready?probe=1").json == {"name": "arithmetic", "ready": True}


def test_metadata(client):
    version = subprocess.check_output([COMMAND, "--version"], text=True).split()[-1]
    assert client.get_server_metadata() == {"name": "sprat", "version": version, "extensions": ["binary_tensor_data"]}
    ports = [{"name": name, "datatype": "FP32", "shape": [-1, 2]} for name in ("a", "b", "sum", "difference")]
    assert client.get_model_metadata("arithmetic") == {
        "name": "arithmetic",
        "versions": ["1", "2"],
        "platform": "onnx_onnxv1",
        "inputs": ports[:2],
        "outputs": ports[2:],
    }
    assert client.get_model_metadata("arithmetic", "1")["outputs"][0]["name"] == "product"


@pytest.mark.parametrize("model", ["arithmetic", "résumé 1", "compiled"])
def test_inference_with_inputs_in_both_forms(client, model):
    inputs = [triton_input("b", np.float32(B), binary=False), triton_input("a", np.float32(A))]
    result = client.infer(model, inputs, request_id='my "id"')
    assert result.as_numpy("sum").tolist() == [[11, 22], [33, 44]]
    assert result.as_numpy("difference").tolist() == [[-9, -18], [-27, -36]]
    assert (result.get_response()["model_name"], result.get_response()["id"]) == (model, 'my "id"')


def test_a_version_in_the_path(client):
    result = client.infer("arithmetic", [triton_input(name, np.float32(A)) for name in "ab"], model_version="1")
    assert result.get_response()["model_version"] == "1"
    assert result.as_numpy("product").tolist() == [[1, 4], [9, 16]]


@pytest.mark.parametrize(
    "wanted", [{"difference": False}, {"difference": True, "sum": False}, {"difference": True, "sum": True}]
)
def test_requested_outputs_come_in_their_order_and_form(client, wanted):
    outputs = [triton.InferRequestedOutput(name, binary) for name, binary in wanted.items()]
    result = client.infer("arithmetic", [triton_input(name, np.float32(A)) for name in "ab"], outputs=outputs)
    assert [(each["name"], "data" not in each) for each in result.get_response()["outputs"]] == list(wanted.items())
    for name in wanted:
        np.testing.assert_array_equal(result.as_numpy(name), np.float32(A) * (2 if name == "sum" else 0))


def test_an_output_overrides_the_requests_form(server):
    outputs = [{"name": "sum", "parameters": {"binary_data": False}}, {"name": "difference"}]
    answer = server.infer(
        "arithmetic", {"inputs": INPUTS, "outputs": outputs, "parameters": {"binary_data_output": True}}
    )
    length = int(answer.headers[JSON_LENGTH])
    assert json.loads(answer.body[:length])["outputs"][0]["data"] == [11, 22, 33, 44]
    assert answer.body[length:] == struct.pack("<4f", -9, -18, -27, -36)


def extremes(dtype):
    if dtype == "bool":
        return np.array([[True, False, True]])
    if dtype == "string":
        return np.array([[b"", 'é"\\\n,['.encode()], [b"a\0b", b"long" * 100]], object)
    if dtype in INTEGERS:
        return np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max], [0, 1]], dtype)
    info = np.finfo(dtype)
    special = [info.min, info.max, info.smallest_subnormal, -0.0, np.inf, -np.inf, np.nan, 100]
    return np.array([special, np.random.default_rng(0).standard_normal(8)], dtype)


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, "bool", "string"])
@pytest.mark.parametrize("binary_in", [False, True])
@pytest.mark.parametrize("binary_out", [False, True])
def test_every_datatype_comes_back_exactly(client, dtype, binary_in, binary_out):
    x = extremes(dtype)
    outputs = [triton.InferRequestedOutput("y", binary_out)]
    y = client.infer(f"echo_{dtype}", [triton_input("x", x, binary_in)], outputs=outputs).as_numpy("y")
    assert (y.shape, y.dtype) == (x.shape, x.dtype)
    if dtype == "string":
        assert [text if binary_out else text.encode() for text in y.flat] == list(x.flat)
    else:
        assert y.tobytes() == x.tobytes()


def test_bfloat16(server, client):
    x = np.float32([[1.5, -256]])
    result = client.infer("echo_bfloat16", [triton.InferInput("x", [1, 2], "BF16").set_data_from_numpy(x)])
    np.testing.assert_array_equal(result.as_numpy("y"), x)
    assert server.infer("echo_bfloat16", {"inputs": [tensor("x", x.tolist(), "BF16")]}).outputs == {"y": [1.5, -256]}


def test_bytes_that_are_no_text_need_binary_data(client):
    inputs = [triton_input("x", np.array([[b"\xff\xd8\xff"]], object))]
    assert client.infer("echo_string", inputs).as_numpy("y").tolist() == [[b"\xff\xd8\xff"]]
    with pytest.raises(InferenceServerException, match=r"\[400\] output 'y' is not UTF-8"):
        client.infer("echo_string", inputs, outputs=[triton.InferRequestedOutput("y", binary_data=False)])


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (300, 500)])
def test_empty_and_large_tensors(client, shape, binary):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    outputs = [triton.InferRequestedOutput("y", binary)]
    y = client.infer("echo_float32", [triton_input("x", x, binary)], outputs=outputs).as_numpy("y")
    np.testing.assert_array_equal(y, x)


def test_plain_json_flat_or_nested(server):
    inputs = [tensor("a", A, parameters=None), tensor("b", [10, 20.5, 3e1, 40], shape=[2, 2])]
    answer = server.infer("arithmetic", {"id": None, "inputs": inputs, "outputs": [{"name": "sum"}]})
    assert (answer.headers["Content-Type"], answer.headers[JSON_LENGTH]) == ("application/json", None)
    outputs = [{"name": "sum", "datatype": "FP32", "shape": [2, 2], "data": [11, 22.5, 33, 44]}]
    assert answer.json == {"model_name": "arithmetic", "model_version": "2", "outputs": outputs}


def test_json_as_windows_saves_it(server):
    text = json.dumps({"id": "requête", "inputs": INPUTS}, indent=2, ensure_ascii=False)
    answer = server.infer("arithmetic", text.replace("\n", "\r\n").encode("utf-8-sig")).json
    assert (answer["id"], answer["outputs"][0]["data"]) == ("requête", [11, 22, 33, 44])


def test_scalars_and_an_input_with_a_default(server):
    x, factor = tensor("x", [3], shape=[]), tensor("factor", [5], shape=[])
    assert server.infer("scalar", {"inputs": [x]}).outputs == {"y": [6]}
    assert server.infer("scalar", {"inputs": [x, factor]}).outputs == {"y": [15]}


def test_an_output_that_the_protocol_cannot_carry_is_left_out(server):
    request = {"inputs": [tensor("x", [1])]}
    assert [port["name"] for port in server.get("/v2/models/listing").json["outputs"]] == ["y"]
    assert server.infer("listing", request).outputs == {"y": [-1]}
    refusal = server.infer("listing", request | {"outputs": [{"name": "list"}]}).refusal
    assert refusal == (400, "output 'list' is of type sequence, which the protocol lacks")


def test_a_chunked_body(server):
    text = json.dumps({"inputs": INPUTS}).encode()
    assert server.infer("arithmetic", iter([text[:30], text[30:]])).outputs["sum"] == [11, 22, 33, 44]


def test_a_client_that_waits_to_be_asked_for_the_body(server):
    text = json.dumps({"inputs": INPUTS}).encode()
    with server.connect() as connection:
        connection.sendall(b"POST /v2/models/arithmetic/infer HTTP/1.1\r\nExpect: 100-continue\r\n")
        connection.sendall(b"Content-Length: %d\r\n\r\n" % len(text))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(text)
        assert Answer(connection).outputs["sum"] == [11, 22, 33, 44]


def test_pipelined_requests_and_head(server):
    with server.connect() as connection:
        connection.sendall(b"HEAD /v2/health/live HTTP/1.1\r\n\r\nGET /v2/health/ready HTTP/1.0\r\n\r\n")
        head, get, body = connection.makefile("rb").read().split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200 OK")
    assert get.startswith(b"HTTP/1.1 200 OK")
    assert body == b'{"ready":true}'


def with_a(**fields):
    return {"inputs": [INPUTS[0] | fields, INPUTS[1]]}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "malformed JSON: incomplete"),
        (b'{"inputs": [}', 400, "malformed JSON: syntax error"),
        (b'{"id": "\xff"}', 400, "malformed JSON"),
        (b"[" * 100_000, 400, "nested more than 35 deep"),
        (b"[]", 400, "the request must be a JSON object"),
        ({}, 400, "the request lacks 'inputs'"),
        ({"inputs": 1}, 400, "'inputs' of the request must be of type array, not int64"),
        ({"inputs": [1]}, 400, "an input must be a JSON object"),
        ({"inputs": [{}]}, 400, "an input lacks 'name'"),
        ({"inputs": INPUTS, "id": 1}, 400, "'id' of the request must be of type string"),
        ({"inputs": INPUTS[:1]}, 400, "input 'b' is missing"),
        ({"inputs": INPUTS * 2}, 400, "input 'a' is named twice"),
        ({"inputs": INPUTS, "outputs": [{"name": "c"}]}, 400, "no output 'c'; the model has 'sum' 'difference'"),
        ({"inputs": INPUTS, "outputs": [{"name": "sum"}] * 2}, 400, "output 'sum' is named twice"),
        ({"inputs": INPUTS, "parameters": []}, 400, "the parameters of the request must be a JSON object"),
        (
            {"inputs": INPUTS, "parameters": {"timeout": -1}},
            400,
            "'timeout' of the parameters of the request is negative",
        ),
        (
            {"inputs": INPUTS, "parameters": {"sequence_id": 1}},
            400,
            "'sequence_id', which this server does not support",
        ),
        (with_a(name="c"), 400, "no input 'c'; the model has 'a' 'b'"),
        (with_a(name="é" * 100_000), 400, "no input '"),
        (with_a(datatype="FP64"), 400, "input 'a' has the datatype FP64; the model takes FP32"),
        (with_a(shape=[-1, 2]), 400, "the shape of input 'a' must hold whole numbers, none negative"),
        (with_a(shape=[1.5, 2]), 400, "must hold whole numbers"),
        (with_a(shape=[1] * 33), 400, "input 'a' has more than 32 axes"),
        (with_a(shape=[2**32, 2**32]), 413, "with input 'a', the request exceeds 16777216 elements"),
        (with_a(shape=[0, 2**63], data=[]), 413, "exceeds 16777216 elements"),
        (with_a(shape=[2**22, 2], data=[1]), 400, "the data has 1 elements, but the shape needs 8388608"),
        (with_a(shape=[1, 4], data=[1, 2, 3, 4]), 400, "input 'a'"),
        (with_a(data=None), 400, "input 'a' lacks 'data'"),
        (with_a(data=[[1, 2, 3], [4]]), 400, "the data has 3 items along axis 1, but the shape says 2"),
        (with_a(data=[[1, 2], 3]), 400, "flat, or nested as deep as the shape"),
        (with_a(data=[1, 2, "3", 4]), 400, "input 'a': element 2 is not a value of FP32"),
        (with_a(parameters={"binary_data_size": 16}), 400, "both 'data' and 'binary_data_size'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_refused_by_its_cause(server, body, status, cause):
    answer = server.infer("arithmetic", body)
    assert answer.refusal[0] == status
    assert cause in answer.refusal[1]
    assert len(answer.body) < 3000


@pytest.mark.parametrize(
    ("dtype", "datatype", "value"),
    [
        ("int8", "INT8", 128),
        ("int8", "INT8", -129),
        ("int32", "INT32", 1.5),
        ("int64", "INT64", 2**63),
        ("uint16", "UINT16", 65536),
        ("uint64", "UINT64", -1),
        ("uint64", "UINT64", 2**64),
        ("bool", "BOOL", 1),
        ("string", "BYTES", 1),
        ("float32", "FP32", None),
    ],
)
def test_a_value_outside_its_type_is_refused(server, dtype, datatype, value):
    answer = server.infer(f"echo_{dtype}", {"inputs": [tensor("x", [[value]], datatype)]})
    assert answer.refusal == (400, f"input 'x': element 0 is not a value of {datatype}")


@pytest.mark.parametrize(
    ("dtype", "datatype", "size", "data", "cause"),
    [
        ("int16", "INT16", 4, b"123", "binary_data_size of 4, but only 3 bytes are left"),
        ("int16", "INT16", 3, b"123", "binary_data_size is 3, but the shape needs 4"),
        ("int16", "INT16", 4, b"123456", "2 bytes of binary data belong to no input"),
        ("int16", "INT16", -4, b"1234", "is negative"),
        ("bool", "BOOL", 2, b"\1\2", "a BOOL must be 0 or 1"),
        ("string", "BYTES", 6, b"\0\0\0\0\0\0", "the binary data ends within string 1"),
        ("string", "BYTES", 5, b"\xff\xff\xff\xffa", "the binary data ends within string 0"),
        ("string", "BYTES", 10, bytes(10), "2 bytes follow the last string"),
    ],
)
def test_malformed_binary_data(server, dtype, datatype, size, data, cause):
    x = {"name": "x", "datatype": datatype, "shape": [1, 2], "parameters": {"binary_data_size": size}}
    text = json.dumps({"inputs": [x]}).encode()
    status, message = server.infer(f"echo_{dtype}", text + data, {JSON_LENGTH: len(text)}).refusal
    assert status == 400
    assert cause in message


@pytest.mark.parametrize("length", ["3", "-1", "2x", "", "9" * 30])
def test_a_wrong_length_of_the_json(server, length):
    message = f"{JSON_LENGTH} is '{length}'; expected a number up to the body's length, 2"
    assert server.infer("arithmetic", b"{}", {JSON_LENGTH: length}).refusal == (400, message)


def test_the_client_reports_the_cause(client):
    inputs = [triton_input(name, np.float32(A)) for name in "ab"]
    with pytest.raises(InferenceServerException, match=r"\[404\] no model 'geometry'"):
        client.infer("geometry", inputs)
    with pytest.raises(InferenceServerException, match=r"\[415\] Content-Encoding is 'gzip'"):
        client.infer("arithmetic", inputs, request_compression_algorithm="gzip")
    with pytest.raises(InferenceServerException, match=r"\[400\] .*'classification'"):
        client.infer("arithmetic", inputs, outputs=[triton.InferRequestedOutput("sum", class_count=1)])


@pytest.mark.parametrize(
    ("method", "path", "refusal", "allowed"),
    [
        ("GET", "/", (404, "no such path: ''"), None),
        ("GET", "/v2/models", (404, "no such path: '/v2/models'"), None),
        ("GET", "/v2/models/scalar/versions", (404, "no such path: '/v2/models/scalar/versions'"), None),
        ("GET", "/v2/models/scalar/versions/7", (404, "model 'scalar' has no version '7'"), None),
        ("GET", "/v2/models/%ff", (404, "no model '?'"), None),
        ("GET", "/v2/models/%f", (400, "the request's target is not a URL"), None),
        ("GET", "/v2/models/scalar/infer", (405, "this path takes POST, not GET"), "POST"),
        ("POST", "/v2", (405, "this path takes GET, not POST"), "GET, HEAD"),
    ],
)
def test_wrong_paths_and_methods(server, method, path, refusal, allowed):
    answer = server.call(method, path).answer()
    assert (answer.refusal, answer.headers["Allow"]) == (refusal, allowed)


@pytest.mark.parametrize(
    ("sent", "refusal"),
    [
        (b"hello\r\n\r\n", (400, "malformed HTTP: bad method")),
        (b"POST /v2 HTTP/1.1\r\nContent-Length: -1\r\n\r\n", (400, "malformed HTTP: bad Content-Length")),
        (b"POST /v2 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", (400, "malformed HTTP: bad chunk")),
        (b"POST /v2 HTTP/1.1\r\nContent-Length: 1000000000000\r\n\r\n", (413, "the body exceeds 67108864 bytes")),
        (b"GET /v2 HTTP/1.1\r\nCookie: " + b"a" * 100_000, (431, "the header exceeds 16384 bytes")),
    ],
    ids=lambda value: value[1] if isinstance(value, tuple) else "",
)
def test_malformed_http(server, sent, refusal):
    with server.connect() as connection:
        connection.sendall(sent)
        assert Answer(connection).refusal == refusal
        assert connection.recv(1) == b""
