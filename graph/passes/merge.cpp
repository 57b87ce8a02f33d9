// Products of one input with several constant matrices become one product and Slices, as Q, K and V do in attention.
#include <algorithm>
#include <cstring>
#include <map>

#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"

namespace sprat::passes {
namespace {

struct Sibling {
  const Node* product;
  Value bias;    // Null if it has none.
  Value result;  // With the bias.

  const Tensor& weights() const { return product->inputs[1].fact().constant; }
  int64_t columns() const { return result.shape().back().value(); }
};

// The constant row that the only reader of `product` adds to it. Null if there is none.
Value bias_after(Value product) {
  if (uses_of(product).size() != 1) return {};
  const auto [reader, index] = uses_of(product).front();
  const auto* op = reader ? reader->as<Pointwise>() : nullptr;
  if (!op || op->function != Function::add || reader->outputs.front().shape() != product.shape()) return {};
  const Value other = reader->inputs[1 - index];
  const Dim& columns = product.shape().back();
  const bool is_row = other.rank() > 0 && other.shape().back() == columns && other.shape().count() == columns;
  return is_row && is_float_constant(other) ? other : Value();
}

std::optional<Sibling> as_sibling(const Node& node) {
  if (!node.as<MatMul>() || !graph_of(node.outputs.front()).is_typed(node.outputs.front())) return {};
  const Value weights = node.inputs[1];
  // Tied weights would be stored twice.
  if (!is_float_constant(weights) || weights.rank() != 2 || !has_one_reader(weights)) return {};
  const Value product = node.outputs.front();
  const Value bias = bias_after(product);
  const Sibling sibling{&node, bias, bias ? uses_of(product).front().node->outputs.front() : product};
  // Further arithmetic is free as an epilogue, but a launch after a Slice.
  const auto is_arithmetic = [](const Use& use) { return use.node && is_float_arithmetic(*use.node); };
  if (sibling.weights().count() == 0 || std::ranges::any_of(uses_of(sibling.result), is_arithmetic)) return {};
  return sibling;
}

// Mapped constants may be unaligned, hence memcpy.
Tensor joined_weights(std::span<const Sibling> siblings, int64_t columns, bool transposed) {
  const int64_t depth = siblings.front().weights().count() / siblings.front().columns();
  Tensor joined(Element::f32, transposed ? Extents{columns, depth} : Extents{depth, columns});
  const int64_t runs = transposed ? 1 : depth;
  std::byte* first = joined.bytes();
  for (const Sibling& sibling : siblings) {
    const size_t run = sibling.weights().byte_size() / runs;
    for (int64_t i = 0; i < runs; ++i) {
      std::memcpy(first + i * columns * sizeof(float), sibling.weights().bytes() + i * run, run);
    }
    sibling.weights().evict();
    first += run;
  }
  return joined;
}

Tensor joined_biases(std::span<const Sibling> siblings, int64_t columns) {
  Tensor joined(Element::f32, {columns});
  auto* next = joined.data<float>();
  for (const Sibling& sibling : siblings) {
    // Adding minus zero changes no number, not even a zero.
    std::fill_n(next, sibling.columns(), -0.0F);
    if (sibling.bias) std::memcpy(next, sibling.bias.fact().constant.bytes(), sibling.columns() * sizeof(float));
    next += sibling.columns();
  }
  return joined;
}

void merge(Graph& graph, std::span<const Sibling> siblings) {
  const Node& first = *siblings.front().product;
  int64_t columns = 0;
  for (const Sibling& sibling : siblings) columns += sibling.columns();
  graph.set_origins({});
  const Value weights = graph.constant(joined_weights(siblings, columns, first.as<MatMul>()->transpose_b));
  const Value product = emit(*first.op(), {first.inputs[0], weights});
  const bool has_bias = std::ranges::any_of(siblings, [](const Sibling& sibling) { return !!sibling.bias; });
  const Value whole = has_bias ? product + graph.constant(joined_biases(siblings, columns)) : product;

  int64_t start = 0;
  for (const Sibling& sibling : siblings) {
    graph.inherit_origins(*graph.producer(product), *sibling.product);
    graph.inherit_origins(*graph.producer(whole), *graph.producer(sibling.result));
    const int64_t end = start + sibling.columns();
    graph.replace(sibling.result, slice(whole, whole.rank() - 1, start, end));
    start = end;
  }
}

}  // namespace

void merge_products(Graph& graph, const PassContext& /*context*/) {
  // By the input's id, and whether the weights are transposed.
  std::map<std::pair<int, bool>, std::vector<Sibling>> families;
  for (const Node* node : graph.nodes()) {
    const std::optional<Sibling> sibling = as_sibling(*node);
    if (!sibling || node->inputs[0].fact().constant) continue;
    families[{node->inputs[0].id(), node->as<MatMul>()->transpose_b}].push_back(*sibling);
  }
  for (const auto& [key, siblings] : families) {
    if (siblings.size() > 1) merge(graph, siblings);
  }
}

}  // namespace sprat::passes
