"""Graphs of any number of nodes, each in a shape that could make some step of a load take quadratic time."""

from collections.abc import Callable, Iterable, Sequence
from random import Random

import onnx
import onnx.parser

X = "float[n, 4] x"
MATRIX = "float[4, 4] {} = {{{}, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0}}"
FILTERS = MATRIX.replace("[4, 4]", "[4, 4, 1, 1]")


def model(
    nodes: Iterable[str], outputs: Sequence[str], inputs: Sequence[str] = (X,), weights: Iterable[str] = ()
) -> onnx.ModelProto:
    ports = f"({', '.join(inputs)}) => ({', '.join(outputs)})"
    body = "\n".join(nodes)
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 18]> g {ports} <{", ".join(weights)}> {{{body}}}'
    )


def layers(count: int, *formulas: str, inputs: Sequence[str] = (X,), weights: Iterable[str] = ()) -> onnx.ModelProto:
    """As many layers as make `count` nodes. In a formula, $x is the layer's input, $y its output and # its number."""
    depth = count // len(formulas)
    layer = " ".join(formulas)
    nodes = (
        layer.replace("$x", f"y{i - 1}" if i else "x").replace("$y", "y#").replace("#", str(i)) for i in range(depth)
    )
    return model(nodes, [f"y{depth - 1}"], inputs, weights)


def names(stem: str, count: int) -> list[str]:
    return [f"{stem}{i}" for i in range(count)]


def branches(count: int, join: str = "") -> onnx.ModelProto:
    """Each reads the input. Unless `join` takes them all, each is an output."""
    nodes = [f"y{i} = LeakyRelu <alpha = {i}.5> (x)" for i in range(count)]
    if not join:
        return model(nodes, names("y", count))
    return model([*nodes, f"y = {join} ({', '.join(names('y', count))})"], ["y"])


def elementwise(count: int) -> onnx.ModelProto:
    return layers(count, "t# = Tanh($x)", "$y = Add(t#, x)")


def scales(count: int) -> onnx.ModelProto:
    return layers(count, "t# = Mul($x, c)", "$y = Add(t#, c)", weights=["float c = {0.5}"])


def unsorted(count: int) -> onnx.ModelProto:
    reversed_chain = elementwise(count)
    reversed_chain.graph.node.reverse()
    return reversed_chain


def products(count: int) -> onnx.ModelProto:
    weights = (MATRIX.format(f"w{i}", f"0.{i}") for i in range(count // 2))
    return layers(count, "t# = MatMul($x, w#)", "$y = Tanh(t#)", weights=weights)


def shared_weights(count: int) -> onnx.ModelProto:
    return layers(count, "t# = MatMul($x, w)", "$y = Tanh(t#)", weights=[MATRIX.format("w", 0)])


def convolutions(count: int) -> onnx.ModelProto:
    weights = (FILTERS.format(f"w{i}", f"0.{i}") for i in range(count // 2))
    return layers(count, "t# = Conv($x, w#)", "$y = Tanh(t#)", inputs=["float[n, 4, 2, 2] x"], weights=weights)


def quantized(count: int) -> onnx.ModelProto:
    formulas = "q# = QuantizeLinear($x, s)", "d# = DequantizeLinear(q#, s)", "w# = DequantizeLinear(w, s)"
    weights = ["float s = {0.1}", MATRIX.format("w", 0).replace("float", "int8")]
    return layers(count, *formulas, "$y = MatMul(d#, w#)", weights=weights)


def wide_concat(count: int) -> onnx.ModelProto:
    return branches(count, "Concat <axis = 0>")


def wide_sum(count: int) -> onnx.ModelProto:
    return branches(count, "Sum")


def common_parts(count: int) -> onnx.ModelProto:
    """Each branch computes what all the others do, and more."""
    nodes = (f"t{i} = Tanh(x) y{i} = LeakyRelu <alpha = {i}.5> (t{i})" for i in range(count // 2))
    return model(nodes, names("y", count // 2))


def growing_concat(count: int) -> onnx.ModelProto:
    return layers(count, "t# = LeakyRelu <alpha = #.5> (x)", "$y = Concat <axis = 0> ($x, t#)")


def wide_split(count: int) -> onnx.ModelProto:
    parts = ", ".join(names("t", count))
    nodes = [f"{parts} = Split <num_outputs = {count}> (x)", *(f"y{i} = Softmax(t{i})" for i in range(count))]
    return model([*nodes, f"y = Concat <axis = 1> ({', '.join(names('y', count))})"], ["y"], [f"float[{count}, 4] x"])


def skip_connections(count: int) -> onnx.ModelProto:
    """A U: what the first half makes, the second reads in reverse."""
    depth = count // 3
    down = (f"d{i + 1} = Softmax({f'd{i}' if i else 'x'})" for i in range(depth))
    up = (
        f"t{i} = Softmax({f'u{i + 1}' if i < depth else f'd{depth}'}) u{i} = Add(t{i}, d{i})"
        for i in range(depth, 0, -1)
    )
    return model([*down, *up], ["u1"])


def mixed_lifetimes(count: int) -> onnx.ModelProto:
    """Tensors of many sizes, each of which is read again after a while of its own."""
    random = Random(0)
    nodes = ["y0 = Tanh(x)"]
    for i in range(1, count // 4):
        nodes += [
            f"e{i} = Expand(y{i - 1}, size{random.randrange(8)}) t{i} = Softmax <axis = 0> (e{i})",
            f"m{i} = ReduceMax <keepdims = 0> (t{random.randint(i // 2 + 1, i)}, first) y{i} = Add(y{i - 1}, m{i})",
        ]
    weights = (f"int64[3] size{i} = {{{4 * i + 4}, 1, 1}}" for i in range(8))
    return model(nodes, [f"y{count // 4 - 1}"], weights=["int64[1] first = {0}", *weights])


def many_outputs(count: int) -> onnx.ModelProto:
    return branches(count)


def many_inputs(count: int) -> onnx.ModelProto:
    inputs = [f"float[?, 4] x{i}" for i in range(count)]
    return model((f"y{i} = Tanh(x{i})" for i in range(count)), names("y", count), inputs)


def shape_arithmetic(count: int) -> onnx.ModelProto:
    sizes = "s# = Shape($x)", "n# = Gather(s#, first)", "m# = Concat <axis = 0> (n#, rest)"
    weights = ["int64[1] first = {0}", "int64[1] rest = {-1}"]
    return layers(count, *sizes, "r# = Reshape($x, m#)", "$y = Softmax(r#)", weights=weights)


def views(count: int) -> onnx.ModelProto:
    return layers(count, "t# = Transpose($x)", "u# = Tanh(t#)", "$y = Transpose(u#)")


def many_stages(count: int) -> onnx.ModelProto:
    """Each size depends on data."""
    return layers(count, "t# = Compress <axis = 0> ($x, yes)", "$y = Tanh(t#)", weights=["bool[1] yes = {1}"])


def sequence(count: int) -> onnx.ModelProto:
    return layers(
        count, "s# = SequenceConstruct($x)", "t# = SequenceAt(s#, i)", "$y = Tanh(t#)", weights=["int64 i = {0}"]
    )


def unknown_rank(count: int) -> onnx.ModelProto:
    return layers(count, "t# = Squeeze($x)", "$y = Tanh(t#)")


def many_ifs(count: int) -> onnx.ModelProto:
    choice = "$y = If(c) <then_branch = a () => (a#) {a# = Tanh($x)}"
    return layers(count, choice, ", else_branch = b () => (b#) {", "b# = Neg($x)}>", inputs=[X, "bool c"])


def many_loops(count: int) -> onnx.ModelProto:
    loop = '$y = Loop(two, "", $x) <body = b (i#, go#, v#) => (go#, w#) {'
    return layers(count, loop, "w# = Tanh(v#)}>", weights=["int64 two = {2}"])


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    graph.__name__.replace("_", " "): graph
    for graph in (
        *(elementwise, scales, unsorted, products, shared_weights, convolutions, quantized),
        *(
            wide_concat,
            wide_sum,
            wide_split,
            common_parts,
            growing_concat,
            skip_connections,
            mixed_lifetimes,
            many_outputs,
            many_inputs,
        ),
        *(shape_arithmetic, views, many_stages, sequence, unknown_rank, many_ifs, many_loops),
    )
}
