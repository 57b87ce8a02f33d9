"""`sprat ops`, against ONNX's definitions, the docs and the simulated GPU."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

import onnx

import operator_table
from models import model, node, port
from onnx_cases import cases


def test_the_docs_list_the_operators(sprat):
    assert operator_table.PAGE.read_text() == operator_table.current_page(sprat.path), "run `make operators`"


def test_versions_are_those_of_onnx(sprat):
    changes = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        changes[schema.domain or "ai.onnx", schema.name].append(schema.since_version)
    newest = {domain or "ai.onnx": last for domain, (_, last) in onnx.defs.C.schema_version_map().items()}
    listed = {(each.domain, each.name): each for each in operator_table.operators(sprat.path)}
    assert {key for key in changes if key[0] == "ai.onnx"} <= listed.keys()
    for key in listed.keys() & changes.keys():
        first_full = 7 if key[0] == "ai.onnx" else 1
        oldest = max((version for version in changes[key] if version <= first_full), default=min(changes[key]))
        assert (listed[key].oldest, listed[key].newest) == (oldest, newest[key[0]]), key


def with_weights(case):
    """The case's model if it is one node on tensors, with all inputs but the first made constants."""
    proto = onnx.load(case / "model.onnx")
    graph = proto.graph
    ports = [*graph.input, *graph.output]
    if len(graph.node) != 1 or not graph.input or not all(port.type.HasField("tensor_type") for port in ports):
        return None
    takes_a_scalar = not graph.input[0].type.tensor_type.shape.dim  # Then no kernel may be needed at all.
    if takes_a_scalar or any(attribute.HasField("g") for attribute in graph.node[0].attribute):
        return None
    graph.initializer.extend(map(onnx.load_tensor, sorted(case.glob("data_0/input_*"))[1:]))
    del graph.input[1:]
    return proto


def with_only(proto, wanted):
    """The model with one node's outputs as its own. Optimizing then leaves only that node and what it reads."""
    copy = onnx.ModelProto.FromString(proto.SerializeToString())
    del copy.graph.output[:]
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted.output if name)
    return copy


def samples(typed_calls):
    """Nodes, each with a model that computes it: from ONNX's cases, and for sprat's domains from the typed calls."""
    for proto in filter(None, map(with_weights, cases())):
        yield proto.graph.node[0], proto
    for proto in map(onnx.load, typed_calls):
        yield from ((each, with_only(proto, each)) for each in proto.graph.node if each.domain.startswith("ai.sprat"))
    pool = node("MaxRoiPool", ["x", "rois"], ["y"], pooled_shape=[2, 2])  # ONNX has no case of it.
    yield pool, onnx.load(model([pool], [port("x", [1, 1, 4, 4]), port("rois", [1, 5])], ["y"]))


def test_backends_are_those_that_take_the_operators(sprat, typed_calls, simulated_gpu):
    models = defaultdict(list)
    for each, proto in samples(typed_calls):
        models[each.domain or "ai.onnx", each.op_type].append(proto)

    def is_taken(key):
        """With no input, a run ends once the model has loaded."""
        file = ".".join([*key, "onnx"])
        for proto in models[key]:
            onnx.save(proto, file)
            log = sprat.start("run", file, "--device=cuda", "--verbose").stderr
            if "compiled for" in log and "stays on the CPU" not in log:
                return True
        return False

    with ThreadPoolExecutor(2) as pool:
        taken = set(compress(models, pool.map(is_taken, models)))
    claimed = {(each.domain, each.name) for each in operator_table.operators(sprat.path) if "cuda" in each.backends}
    assert claimed == taken, "update the list in runtime/operators.cpp"
