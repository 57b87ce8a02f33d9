// Matrix products, attention, and weights that are large enough to be kept in few bits.
#include <cmath>
#include <numeric>

#include "ops/shape_rules.hpp"
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

Wire swapped(Draft& d, Wire x) {
  require(x.rank() >= 2, "no matrix");
  Extents axes = all_axes(x.rank());
  std::iter_swap(axes.rbegin(), axes.rbegin() + 1);
  return d.transpose(x, axes);
}

Wire project(Draft& d, Wire x, int64_t columns) {
  const int64_t depth = x.size(-1);
  const Extents batch = x.rank() > 2 && d.mishap() ? Extents{x.size(-3)} : Extents{};
  const Wire y = d.call("MatMul", {x, d.chance(0.3) ? swapped(d, d.weights(x, joined(batch, {columns, depth}), depth))
                                                    : d.weights(x, joined(batch, {depth, columns}), depth)});
  return d.chance(0.6) ? y + d.numbers(x, {columns}) : y;
}

Wire linear(Draft& d, Wire x) {
  const int64_t depth = x.size(-1);
  if (d.chance(0.05)) return d.call("MatMul", {x, d.weights(x, {depth}, depth)});
  if (d.chance(0.05)) return d.call("MatMul", {d.weights(x, {3, x.size(-2)}, x.size(-2)), x});
  const Wire y = project(d, x, d.one_of<int64_t>({depth, depth, 1, 7, 12, 33}));
  return d.chance(0.4) ? affine(d, y) : y;
}

// If it is large, the second product is paired or, after a Relu, skips zeros.
Wire perceptron(Draft& d, Wire x) {
  const bool is_large = d.style().is_large;
  const Wire hidden = activate(d, project(d, x, is_large ? d.one_of({64, 96, 100}) : d.one_of({5, 16, 64})));
  const int64_t columns = d.chance(0.5) ? x.size(-1) : is_large ? d.one_of({96, 130}) : 48;
  const Wire y = project(d, hidden, columns);
  return sizes_of(y) == sizes_of(x) ? y + x : y;
}

Wire gemm(Draft& d, Wire x) {
  const Wire rows = d.call("Flatten", {x}, {{"axis", d.between(0, x.rank())}});
  const int64_t flips_rows = d.between(0, 1);
  const int64_t flips_weights = d.between(0, 1);
  const int64_t depth = rows.size(1 - flips_rows);
  const int64_t columns = d.one_of({1, 4, 19});
  const Wire weights = d.weights(x, flips_weights ? Extents{columns, depth} : Extents{depth, columns}, depth);
  return d.call("Gemm", {rows, weights, d.numbers(x, d.one_of<Extents>({{}, {columns}, {1, columns}}))},
                {{"transA", flips_rows},
                 {"transB", flips_weights},
                 {"alpha", d.one_of({1.0F, 0.5F})},
                 {"beta", d.one_of({1.0F, 2.0F})}});
}

Wire product_of_values(Draft& d, Wire x) {
  const Wire other = d.any_like(x);
  if (d.chance(0.3)) {
    return d.call("Einsum", {x, other},
                  {{"equation", d.one_of({"...ik,...jk->...ij", "...ki,...kj->...ji", "...i,...i->..."})}});
  }
  return d.call("MatMul", d.chance(0.5) ? Wires{x, swapped(d, other)} : Wires{swapped(d, x), other});
}

Wire recurrence(Draft& d, Wire x) {
  const int64_t kind = d.between(0, 2);
  const int64_t hidden = d.one_of({1, 4, 5});
  const int64_t gates = std::array{1, 3, 4}[kind] * hidden;
  const int64_t ways = d.between(1, 2);
  const Wires inputs{x, d.weights(x, {ways, gates, x.size(-1)}, x.size(-1)),
                     d.weights(x, {ways, gates, hidden}, hidden), d.numbers(x, {ways, 2 * gates})};
  const char* direction = ways == 2 ? "bidirectional" : d.one_of({"forward", "reverse"});
  return d.call_for(2, std::array{"RNN", "GRU", "LSTM"}[kind], inputs,
                    {{"hidden_size", hidden}, {"direction", direction}})[d.between(0, 1)];
}

// Whole rows may be masked.
Wire masked(Draft& d, Wire scores) {
  const double lowest = scores.element() == Element::f16 ? -65504 : std::numeric_limits<float>::lowest();
  const Wire filler = d.number(scores, d.one_of<double>({lowest, lowest, -INFINITY, -100}));
  const auto positions = [&](int axis) {
    return d.call("Range", {d.integer(0), d.call("Squeeze", {d.size_of(scores, axis), d.list({0})}), d.integer(1)});
  };
  const Wire keep = d.chance(0.5)
                        ? d.input_for(scores, Element::boolean)
                        : d.call("LessOrEqual", {positions(-1), d.call("Unsqueeze", {positions(-2), d.list({1})})});
  if (d.chance(0.4)) return scores + d.call("Where", {keep, d.number(scores, 0), filler});
  return d.call("Where", d.chance(0.7) ? Wires{keep, scores, filler} : Wires{keep, filler, scores});
}

// The images' windows get an axis of their own while their mask is added.
Wire masked_by_window(Draft& d, Wire scores) {
  const int cut = d.mishap() ? scores.rank() - 1 : 0;
  Wires sizes;
  for (int axis = 0; axis < scores.rank(); ++axis) sizes.push_back(d.size_of(scores, axis));
  sizes.insert(sizes.begin() + cut + d.between(0, 1), d.list({1}));
  const Wire windows = d.reshape(scores, sizes);
  const Wire mask = d.operand_for(windows, -5, 0);
  return d.reshape(d.chance(0.3) ? windows + mask + mask : windows + mask, {d.call("Shape", {scores})});
}

Wire attend(Draft& d, Wire queries, Wire keys, Wire values) {
  require(queries.is_finite() && keys.is_finite() && values.is_finite(), "masked keys may not be read");
  const auto scaled = [&](Wire x) { return d.chance(0.5) ? x * (d.mishap() ? -0.5 : 0.3) : x / 3; };
  if (d.chance(0.3)) queries = scaled(queries);
  keys = swapped(d, d.chance(0.15) ? scaled(keys) : keys);
  Wire scores = d.call("MatMul", {queries, d.chance(0.15) ? scaled(keys) : keys});
  if (d.chance(0.6)) scores = d.chance(0.8) ? scaled(scores) : scores * d.operand_for(scores, 0.1, 1);
  if (d.chance(0.4)) scores = masked(d, scores);
  if (d.chance(0.3))
    scores = scores + (d.chance(0.5) ? d.operand_for(scores, -5, 0) : d.input_for(scores, scores.element()));
  if (d.chance(0.2)) scores = masked_by_window(d, scores);
  Wire shares = d.call("Softmax", {scores}, {{"axis", d.mishap() ? -2 : -1}});
  if (d.chance(0.25))
    shares = d.call("Where", {d.call("IsNaN", {shares}), d.number(shares, d.mishap() ? 1 : 0), shares});
  return d.call("MatMul", {shares, values});
}

Wire attention(Draft& d, Wire x) {
  const auto projected = [&](Wire of) { return d.chance(0.5) ? of : project(d, of, of.size(-1)); };
  Wire memory = d.any_like(x);
  if (d.chance(0.3) && x.rank() >= 2) {
    RunSizes sizes = sizes_of(x);
    sizes[x.rank() - 2] = {d.between(0, 3), d.between(1, 9), d.between(1, 30)};
    if (d.chance(0.3)) sizes[0].fill(1);
    memory = d.input(sizes, x.element());
  }
  return attend(d, projected(x), projected(memory), projected(memory));
}

// A transformer's: heads are split and joined, keys extend a cache, and a classifier reads one token.
Wire heads(Draft& d, Wire x) {
  require(x.rank() == 3, "no tokens");
  const int64_t width = d.one_of({4, 6, 12});
  const int64_t count = std::gcd(width, d.between(1, 4));
  const auto split = [&] {
    const Wire y = project(d, x, width);
    const Wires sizes{d.size_of(x, 0), d.size_of(x, 1), d.list({d.chance(0.3) ? -1 : count, width / count})};
    return d.transpose(d.reshape(d.chance(0.2) ? y * 0.5 : y, sizes), {0, 2, 1, 3});
  };
  const Wire queries = split();
  std::array memory{split(), split()};
  if (d.chance(0.3)) {
    RunSizes sizes = sizes_of(queries);
    sizes[2] = {0, d.between(1, 3), d.between(1, 9)};
    for (Wire& part : memory) d.output(part = d.call("Concat", {d.input(sizes, x.element()), part}, {{"axis", 2}}));
  }
  const Wire joined = d.transpose(attend(d, queries, memory[0], memory[1]), {0, 2, 1, 3});
  const Wire y = project(d, d.reshape(joined, {d.size_of(x, 0), d.size_of(x, 1), d.list({width})}), x.size(-1)) + x;
  return d.chance(0.4) ? d.call("Gather", {y, d.integer(d.between(-1, 0))}, {{"axis", 1}}) : y;
}

// Floats that stand for integers of 4 or 8 bits, or for floats of 16.
Wire narrow_matrix(Draft& d, Wire like, const Extents& extents) {
  if (d.chance(0.4)) {
    const Tensor halves = d.tensor(extents, -0.2, 0.2, d.one_of({Element::f16, Element::bf16}));
    if (d.chance(0.5)) return d.cast(d.constant(halves), like.element());
    const Tensor widened(like.element(), extents);
    for (int64_t i = 0; i < widened.count(); ++i) widened.set(i, halves.get<double>(i));
    if (d.mishap()) widened.set(d.between(0, widened.count() - 1), 0.1);
    return d.constant(widened);
  }
  const Element element = d.one_of({Element::i4, Element::u4, Element::i8, Element::u8});
  const double least = element == Element::i4 || element == Element::i8 ? -8 : 0;
  const auto codes = [&](const Extents& sizes) {
    const Tensor drawn = d.tensor(sizes, least, least + 15.9, least < 0 ? Element::i8 : Element::u8);
    const Tensor stored(element, sizes);
    std::copy_n(drawn.bytes(), drawn.byte_size(), stored.bytes());
    return d.constant(stored);
  };
  const int64_t axis = d.between(0, 1);
  const int64_t block = d.one_of({0, 0, 16, 32, 32, 8, 24});
  Extents scales = d.chance(0.7) ? Extents{extents[axis]} : Extents{};
  if (block > 0) (scales = extents)[axis] = (extents[axis] + block - 1) / block;
  Wires inputs{codes(extents), d.constant(d.tensor(scales, 0.005, 0.02, like.element()))};
  if (d.chance(0.6)) inputs.push_back(codes(scales));
  return d.call("DequantizeLinear", inputs, {{"axis", axis}, {"block_size", block}});
}

// Only a matrix of over 2^14 weights stays narrow. That is costly for the oracle, so the rows are few.
Wire narrow_weights(Draft& d, Wire x) {
  require(d.style().is_large || d.chance(0.3), "it is costly");
  const int64_t depth = d.one_of({64, 96, 100});
  const int64_t columns = (1 << 14) / depth + d.between(d.mishap() ? 0 : 1, 9);
  const bool is_transposed = d.chance(0.4);
  const Wire matrix = narrow_matrix(d, x, is_transposed ? Extents{columns, depth} : Extents{depth, columns});
  if (d.chance(0.3)) {
    const RunSizes sizes = d.one_of<RunSizes>({{}, {{1, 3, 2}}, {{1, 1, 1}, {2, 0, 1}}});
    d.output(d.call("Gather", {matrix, d.input(sizes, Element::i64, -60, 60)}, {{"axis", d.between(0, 1)}}));
    if (d.chance(0.6)) return x;
  }
  const int64_t rows = d.between(1, d.style().is_large ? 9 : 1);
  const Wire few = d.input({{1, 1, 1}, {rows, d.chance(0.7) ? rows : 1, rows}, {depth, depth, depth}}, x.element());
  const Wire y = d.call("MatMul", {few, is_transposed ? swapped(d, matrix) : matrix});
  return d.chance(0.5) ? affine(d, y) : y;
}

// Products are paired from 16 rows and 96 columns on, and a factor stays out of more than 2^16 weights.
Wire wide_product(Draft& d, Wire x) {
  require(d.style().is_large, "it is costly");
  if (d.chance(0.3)) return affine(d, project(d, d.input({{1, 2, 1}, {260, 260, 260}}, x.element()), 256));
  const int64_t depth = d.one_of({32, 64, 72});
  const Wire rows = d.input({{1, 1, 1}, {2, d.between(16, 40), 1}, {depth, depth, depth}}, x.element());
  return grow(d, project(d, rows, d.between(96, 150)), d.between(0, 2), arithmetic_layers());
}

constexpr Layer layers[] = {linear,     linear,    linear,    perceptron, perceptron, gemm,           product_of_values,
                            recurrence, attention, attention, heads,      heads,      narrow_weights, wide_product};

}  // namespace

Layers product_layers() { return layers; }

}  // namespace sprat::test
