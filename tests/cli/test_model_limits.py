"""The limits on a model, at and past each, and small files that ask for huge work. All under a cap on resources."""

import resource
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper

from models import npy

CAPS = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CPU: 30, resource.RLIMIT_STACK: 512 << 10}
HEADER = '<ir_version: 10, opset_import: ["": 20, "f": 1]>'


@pytest.fixture
def outcome(sprat):
    """Runs a verb on a model. Gives the one line with which it is refused, or None."""

    def set_caps():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    def call(model, *flags, verb="run"):
        if model:
            onnx.save(model, "model")
        command = [sprat.path, verb, "model", "--threads=1", *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, preexec_fn=set_caps)
        assert (done.returncode, len(done.stderr.splitlines())) in [(0, 0), (1, 1)], done.stderr
        return done.stderr or None

    return call


def graph(nodes, weights="", *functions):
    """From x, which is [1] unless it is given, to y."""
    return onnx.parser.parse_model(
        f"{HEADER} g (float[n] x) => (y) <float[1] x = {{1}}{weights}> {{{nodes}}} {' '.join(functions)}"
    )


def function(name, nodes, attributes=""):
    return f'<domain: "f", opset_import: ["": 20, "f": 1]> {name} {attributes} (x) => (y) {{{nodes}}}'


def chain(formula, count, first="x"):
    """In the formula, $x is a link's input, $y its output and # its number."""
    names = [first, *(f"v{i}" for i in range(count - 1)), "y"]
    return " ".join(
        formula.replace("$x", names[i]).replace("$y", names[i + 1]).replace("#", str(i)) for i in range(count)
    )


def branch(nodes, level=0):
    """An If whose condition only a run knows. `nodes` make its value, y<level + 1>."""
    return f"""c{level} = Cast <to = 9> (x) y{level or ""} = If(c{level}) <
        then_branch = t () => (y{level + 1}) {{{nodes}}}, else_branch = e () => (z) {{z = Neg(x)}}>"""


def with_nodes(count):
    extra = " ".join(f"e{i} = Identity(x)" for i in range(count - 10**6))
    return graph(f"{chain('$y = f.F($x)', 1000)} {extra}", "", function("F", chain("$y = Identity($x)", 999)))


def with_connections(count):
    model = graph(f"{chain('$y = f.F($x)', 1000)}", "", function("F", "y = Identity(x)"))
    model.functions[0].node[0].input.extend([""] * 3996)
    model.graph.node[0].input.extend([""] * (count - 4 * 10**6))
    return model


def with_copied_mebibytes(count):
    model = graph(chain("$y = f.F($x)", count + 1), "", function("F", "y = Neg(x)"))
    model.functions[0].doc_string = "." * (2**20 - model.functions[0].ByteSize() - 4)
    return model


def with_nested_functions(depth):
    """Each but the last calls the next from a branch."""
    levels = [function(f"F{i}", branch(f"y1 = f.F{i + 1}(x)")) for i in range(depth // 2 - 1)]
    last = branch("y1 = f.G(x)") if depth % 2 else "y = f.G(x)"
    return graph("y = f.F0(x)", "", *levels, function(f"F{len(levels)}", last), function("G", "y = Neg(x)"))


def with_nested_subgraphs(depth):
    model = graph("c = Cast <to = 9> (x) y = Neg(x)")
    for _ in range(depth):
        inner = helper.make_graph(model.graph.node[1:], "t", [], [onnx.ValueInfoProto(name="y")])
        other = helper.make_graph([helper.make_node("Neg", ["x"], ["z"])], "e", [], [onnx.ValueInfoProto(name="z")])
        node = model.graph.node[1]
        node.CopyFrom(helper.make_node("If", ["c"], ["y"], then_branch=inner, else_branch=other))
    return model


def with_sparse_elements(count):
    model = graph("y = Neg(x)")
    sparse = model.graph.sparse_initializer.add(dims=[count])
    sparse.values.CopyFrom(helper.make_tensor("s", onnx.TensorProto.UINT8, [0], []))
    return model


def with_domains(count):
    model = graph("y = Neg(x)")
    model.opset_import.extend(helper.make_opsetid(f"d{i}", 1) for i in range(count - 2))
    return model


def with_rank(rank):
    return graph(chain("$y = Unsqueeze($x, first)", rank - 1), ", int64[1] first = {0}")


@pytest.mark.parametrize(
    ("make", "limit", "message"),
    [
        (with_nodes, 10**6, "over 1000000 nodes"),
        (with_connections, 4 * 10**6, "over 4000000 inputs and outputs"),
        (with_copied_mebibytes, 1024, "would copy over 1073741824 bytes"),
        (with_nested_functions, 100, "nest over 100 deep"),
        (with_sparse_elements, 2**28, "over 268435456 elements"),
        (with_domains, 100, "over 100 domains"),
        (with_rank, 32, "33 axes, but at most 32"),
    ],
)
def test_a_model_runs_at_a_limit_and_is_refused_past_it(outcome, make, limit, message):
    assert outcome(make(limit)) is None
    assert message in outcome(make(limit + 1))


def test_the_deepest_nesting_compiles_and_runs_again(outcome, tmp_path):
    assert outcome(with_nested_functions(100), "-o", "deep.sprat", verb="compile") is None
    (tmp_path / "deep.sprat").rename("model")
    assert outcome(None, "-o", "out") is None
    assert np.load("out/0_y.npy") == -1


def test_subgraphs_nest_30_deep(outcome):
    assert outcome(with_nested_subgraphs(30)) is None


def test_containers_cannot_nest_without_end(outcome):
    assert outcome(graph(chain("$y = Optional($x)", 10_000)))
    assert outcome(graph(chain("$y = SequenceConstruct($x)", 10_000)))


def test_an_argument_counts_each_time_that_it_is_copied(outcome):
    model = graph("y = f.F(x)", "", function("F", chain("$y = Constant <value_floats: floats = @a> ()", 2000), "<a>"))
    model.graph.node[0].attribute.append(helper.make_attribute("a", [1.0] * 200_000))
    assert "would copy over" in outcome(model)


HUGE = ", int64[1] huge = {1099511627775}, int64[1] four = {4}, int64[1] large = {262144}, float[1] one = {1}"
HUGE_WORK = {
    "fill": "y = ConstantOfShape(huge)",
    "expand": "y = Expand(one, huge)",
    "tile": "y = Tile(one, huge)",
    "range": "z = Constant <value_int = 0> () s = Constant <value_int = 1> () n = Squeeze(huge) y = Range(z, n, s)",
    "doubling": chain("$y = Concat <axis = 0> ($x, $x)", 38, "one"),
    "repeated tiles": chain("$y = Tile($x, four)", 19, "one"),
    "doubling strings": 's = Constant <value_string = "ab"> () ' + chain("$y = StringConcat($x, $x)", 50, "s"),
    "doubling loop": 'y = Loop(huge, "", one) <body = b (i, go, v) => (go, w) {w = Concat <axis = 0> (v, v)}>',
    "long sequence": "z = Expand(x, large) y = SplitToSequence(z)",
}


@pytest.mark.parametrize("name", HUGE_WORK)
def test_huge_work_is_left_to_a_run_which_refuses_it(outcome, name):
    assert "the memory limit is 20000000" in outcome(graph(HUGE_WORK[name], HUGE), "--memory-limit=20")


def test_what_is_not_folded_is_still_computed(outcome, tmp_path):
    model = graph("z = Expand(one, large) " + chain("$y = Add($x, one)", 4000, "z"), HUGE)
    assert outcome(model, "-o", "sums.sprat", verb="compile") is None
    (tmp_path / "sums.sprat").rename("model")
    assert outcome(None, "-o", "out") is None
    assert (np.load("out/0_y.npy") == 4001).all()


def test_a_tensor_that_no_machine_holds_is_refused_without_a_limit(outcome):
    assert "but this machine has" in outcome(graph(HUGE_WORK["fill"], HUGE))
    assert "too large for any memory" in outcome(graph("n = Add(huge, four) y = ConstantOfShape(n)", HUGE))


def test_a_split_cannot_make_more_parts_than_it_names(outcome):
    assert "but there are 1 outputs" in outcome(graph(f"y = Split <num_outputs = {2**31}> (x)"))


def test_a_long_name_is_not_copied_whole_into_each_part(outcome):
    parts = ", ".join(f"p{i}" for i in range(4000))
    model = graph(f"z = Expand(x, large) y, {parts} = Split <num_outputs = 4001> (z)", ", int64[1] large = {4001}")
    model.graph.node[1].name = "n" * 2**20
    assert outcome(model) is None


@pytest.mark.parametrize(
    "link",
    [
        "$y = Softmax($x)",
        "a# = Softmax(x) $y = Concat <axis = 0> ($x, a#)",
        "a# = Softmax($x) $y = Squeeze(a#)",  # Whose rank only a run can tell.
        "a# = Concat <axis = 0> ($x, $x) $y = Slice(a#, one, two)",  # Whose size is an ever longer formula.
        "s# = SequenceConstruct($x) $y = ConcatFromSequence <axis = 0> (s#)",
    ],
)
def test_a_long_chain_needs_no_deep_stack(outcome, link):
    model = graph(chain(link, 3000), ", int64[1] one = {1}, int64[1] two = {3}")
    assert outcome(model, "-i", npy("x.npy", [1, 2])) is None
