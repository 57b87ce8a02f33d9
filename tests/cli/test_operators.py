"""`sprat ops`, against ONNX's definitions, the docs and the simulated GPU."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import onnx

import operator_table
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
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    ports = [*graph.input, *graph.output]
    if len(graph.node) != 1 or not graph.input or not all(port.type.HasField("tensor_type") for port in ports):
        return None
    takes_a_scalar = not graph.input[0].type.tensor_type.shape.dim  # Then no kernel may be needed at all.
    if takes_a_scalar or any(attribute.HasField("g") for attribute in graph.node[0].attribute):
        return None
    graph.initializer.extend(map(onnx.load_tensor, sorted(case.glob("data_0/input_*"))[1:]))
    del graph.input[1:]
    return model


def test_backends_are_those_that_take_the_operators(sprat, simulated_gpu):
    models = defaultdict(list)
    for model in filter(None, map(with_weights, cases())):
        models[model.graph.node[0].domain or "ai.onnx", model.graph.node[0].op_type].append(model)

    def loads_on_the_gpu(model):
        """With no input, the run ends once the model has loaded."""
        file = f"{model.graph.name}.onnx"
        onnx.save(model, file)
        log = sprat.start("run", file, "--device=cuda", "--verbose").stderr
        return "compiled for" in log and "stays on the CPU" not in log

    with ThreadPoolExecutor(2) as pool:
        taken = dict(zip(models, pool.map(lambda each: any(map(loads_on_the_gpu, each)), models.values()), strict=True))
    claimed = {(each.domain, each.name) for each in operator_table.operators(sprat.path) if "cuda" in each.backends}
    assert claimed == {key for key in taken if taken[key]}, "update the list in runtime/operators.cpp"
