"""Makes the files from which a fuzzer starts: seeds.py FUZZER FOLDER BIN, where BIN has the build's programs."""

import io
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper

TESTS = Path(__file__).resolve().parents[1]
LARGEST_SEED = 16 << 10

PLAUSIBLE = {
    AttributeProto.FLOAT: 1.0,
    AttributeProto.INT: 1,
    AttributeProto.STRING: "a",
    AttributeProto.TENSOR: helper.make_tensor("", TensorProto.FLOAT, [1], [1]),
    AttributeProto.FLOATS: [1.0, 2.0],
    AttributeProto.INTS: [1, 1],
    AttributeProto.STRINGS: ["a", "b"],
}


def input_for(schema, parameter, name, rank):
    """Floats are images or matrices. Other numbers mostly are lists of sizes or axes."""
    constraints = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    allowed = constraints.get(parameter.type_str, [parameter.type_str])
    for kind in ("float", "int64", "int32", "uint8", "bool", "string"):
        if f"tensor({kind})" in allowed:
            shape = [2] * (rank if kind != "int64" else 1)
            values = [b"a" if kind == "string" else 1] * 2 ** len(shape)
            return helper.make_tensor(name, getattr(TensorProto, kind.upper()), shape, values)
    return None


def one_node_models():
    """For each version of each operator, a guess that the fuzzer can correct. The tests leave out most old ones."""
    for schema, (rank, is_full) in itertools.product(
        onnx.defs.get_all_schemas_with_history(), [(2, 0), (4, 0), (4, 1)]
    ):
        wanted = [each for each in schema.inputs if is_full or each.option.name != "Optional"]
        inputs = [input_for(schema, each, f"x{i}", rank) for i, each in enumerate(wanted)]
        if None in inputs:
            continue
        outputs = [f"y{i}" for i in range(len(schema.outputs) if is_full else 1)]
        node = helper.make_node(schema.name, [each.name for each in inputs], outputs, domain=schema.domain)
        for name, attribute in schema.attributes.items():
            if attribute.default_value.name:
                node.attribute.append(attribute.default_value)
            elif (is_full or attribute.required) and int(attribute.type) in PLAUSIBLE:
                node.attribute.append(helper.make_attribute(name, PLAUSIBLE[int(attribute.type)]))
        fed = [helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in inputs[:1]]
        graph = helper.make_graph([node], "", fed, [onnx.ValueInfoProto(name=name) for name in outputs], inputs)
        opset = helper.make_opsetid(schema.domain, schema.since_version)
        yield helper.make_model(graph, opset_imports=[opset]).SerializeToString()


def onnx_seeds(programs):
    yield from one_node_models()
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"SPRAT_TEST_SEEDS": folder, "SPRAT": str(programs / "sprat")}
        subprocess.run([programs / "ops_tests"], env=environment, check=True)
        with_models = [TESTS / "cli" / f"test_{name}.py" for name in ("control_flow", "values", "narrow_weights")]
        subprocess.run(["pytest", "--basetemp", f"{folder}/pytest", *with_models], env=environment, check=True)
        yield from (file.read_bytes() for file in Path(folder).rglob("*.onnx"))


def compiled_seeds(programs, folder):
    """From all that the ONNX fuzzer has kept."""
    yield (TESTS / "format_1" / "model.sprat").read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        compiled = Path(scratch, "model.sprat")
        for model in folder.with_name("onnx").iterdir():
            if (
                subprocess.run([programs / "sprat", "compile", model, "-o", compiled], capture_output=True).returncode
                == 0
            ):
                yield compiled.read_bytes()


def npy_seeds():
    types = ["?", "u1", "<i2", ">i4", "<u8", "<f2", ">f4", "<f8", "<U3", ">U1", "S2"]
    for dtype, shape, order, version in itertools.product(types, [(), (0, 2), (2, 3)], "CF", [(1, 0), (3, 0)]):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
        yield file.getvalue()


def post(model, request, binary=b""):
    """The fuzzer fills in the lengths."""
    length = "Inference-Header-Content-Length: $JSON\r\n" if binary else ""
    header = f"POST /v2/models/{model}/infer HTTP/1.1\r\nConnection: close\r\nContent-Length: $BODY\r\n{length}\r\n"
    return (header + json.dumps(request)).encode() + binary


def server_seeds():
    for path in (
        "v2",
        "v2/health/live",
        "v2/health/ready",
        "metrics",
        "v2/models/add",
        "v2/models/add/versions/1/ready",
    ):
        yield f"GET /{path} HTTP/1.1\r\nConnection: close\r\n\r\n".encode()
    x = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [[1.5, -2e3]]}
    both = {"id": "a", "inputs": [x, x | {"name": "z", "shape": [1, 1], "data": [3]}], "parameters": {"timeout": 9999}}
    yield post("add", both | {"outputs": [{"name": "y", "parameters": {"binary_data": True}}]})
    chunked = "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\nContent-Encoding: identity"
    first = f"POST /v2/models/add/infer HTTP/1.1\r\n{chunked}\r\n\r\n2\r\n{{}}\r\n0\r\n\r\n"
    yield f"{first}HEAD /v2 HTTP/1.0\r\n\r\n".encode()
    numbers = {f"{kind}{bits}": bits for kind in ("INT", "UINT", "FP") for bits in (8, 16, 32, 64)} | {"BF16": 16}
    examples = {name: (1, bytes(bits // 8)) for name, bits in numbers.items()}
    for datatype, (item, raw) in (examples | {"BOOL": (True, b"\1"), "BYTES": ("é", b"\1\0\0\0a")}).items():
        heading = {"name": "x", "datatype": datatype, "shape": [2, 1]}
        yield post(datatype, {"inputs": [heading | {"data": [item] * 2}], "parameters": {"binary_data_output": True}})
        yield post(datatype, {"inputs": [heading | {"parameters": {"binary_data_size": 2 * len(raw)}}]}, raw * 2)


def main():
    fuzzer, folder, programs = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]).resolve()
    makers = {
        "onnx": onnx_seeds(programs),
        "compiled": compiled_seeds(programs, folder),
        "npy": npy_seeds(),
        "server": server_seeds(),
    }
    seeds = {seed for seed in makers[fuzzer] if len(seed) <= LARGEST_SEED}
    folder.mkdir(parents=True)
    for number, seed in enumerate(sorted(seeds)):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
