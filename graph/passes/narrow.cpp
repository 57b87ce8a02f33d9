// Keeps weights in the few bits that they need, where a product or a Gather can read them so.
#include <algorithm>
#include <bit>
#include <cstring>

#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/quantized/quantize.hpp"

namespace sprat::passes {
namespace {

bool is_large_matrix(Value value) { return is_constant(value) && value.rank() == 2 && !is_small_constant(value); }

// A Cast to float32 from 16 bits, or one to 16 bits that the file does not ask for.
bool keeps_numbers(const Node& node) {
  const auto* cast = node.as<Cast>();
  return cast != nullptr && (cast->implied || (cast->to == Element::f32 && is_narrow_float(node.inputs[0].element())));
}

// Where a matrix comes from, behind Transposes and such Casts.
struct Origin {
  explicit Origin(Value matrix) : value(matrix), node(producer_of(matrix)) {
    for (; node != nullptr && (keeps_numbers(*node) || node->as<Transpose>() != nullptr); node = producer_of(value)) {
      if (const auto* op = node->as<Transpose>()) transposed ^= !std::ranges::is_sorted(op->axes);
      value = node->inputs[0];
    }
  }

  // Null unless it is the Dequantize of a large, constant matrix.
  const Dequantize* quantized() const {
    const bool is_fixed = node != nullptr && node->as<Dequantize>() && std::ranges::all_of(node->inputs, is_constant);
    return is_fixed && is_large_matrix(node->inputs[0]) ? node->as<Dequantize>() : nullptr;
  }
  bool holds_halves() const { return is_large_matrix(value) && is_narrow_float(value.element()); }

  Value value;
  const Node* node;
  bool transposed = false;
};

// Whether an output is an input with something appended, as the cache of a decoder is.
bool extends_a_cache(const Graph& graph) {
  return std::ranges::any_of(graph.outputs(), [&](const Port& output) {
    const Node* node = Origin(output.value).node;
    if (node == nullptr || node->as<Concat>() == nullptr) return false;
    return std::ranges::count(graph.inputs(), Origin(node->inputs[0]).value, &Port::value) > 0;
  });
}

// A product of few rows waits for its weights, so it gains what they shrink. One of many rows would only lose.
bool may_have_few_rows(Value a, bool in_decoder) {
  constexpr double few = 8;
  double least_rows = 1;
  for (int axis = 0; axis < a.rank() - 1; ++axis) {
    if (const Dim& size = a.shape()[axis]; size.is_known()) least_rows *= static_cast<double>(size.value());
  }
  // A free batch is often 1. A free length is so only in a decoder.
  return least_rows <= few && (in_decoder || a.fact().dim(-2).is_known());
}

// The 16-bit floats of a type with these fields that equal the weights. No tensor unless all have one.
template <int Exponent, int Fraction>
Tensor exactly_as(Element element, const Tensor& weights) {
  constexpr uint32_t dropped = 23 - Fraction;
  constexpr uint32_t bias = (1U << (Exponent - 1)) - 1;
  constexpr int64_t piece = 1 << 12;
  // Scaled so, a number has the narrow type's exponent, even if it is subnormal there.
  constexpr auto down = std::bit_cast<float>(bias << 23);
  constexpr auto up = std::bit_cast<float>((254 - bias) << 23);
  Tensor halves(element, weights.extents());
  for (int64_t first = 0; first < weights.count(); first += piece) {
    const std::byte* from = weights.bytes() + first * sizeof(float);
    uint16_t* to = halves.data<uint16_t>() + first;
    uint32_t lost = 0;
    for (int64_t i = 0, count = std::min(piece, weights.count() - first); i < count; ++i) {
      uint32_t bits = 0;
      std::memcpy(&bits, from + i * sizeof bits, sizeof bits);
      const uint32_t size = std::bit_cast<uint32_t>(std::bit_cast<float>(bits) * down) >> dropped & 0x7FFF;
      const auto back = std::bit_cast<uint32_t>(std::bit_cast<float>(size << dropped) * up);
      lost |= (back ^ (bits & 0x7FFFFFFF)) | (size >> Fraction == 2 * bias + 1 ? 1 : 0);
      to[i] = (bits >> 16 & 0x8000) | size;
    }
    if (lost != 0) return {};
  }
  weights.evict();
  return halves;
}

// A Dequantize's scales or zero points with the rank of its matrix, unless one number is the zero point of all.
Value as_matrix(Value numbers, bool is_scale) {
  return !is_scale && numbers.shape().count() == 1 ? single(numbers) : with_rank(numbers, 2);
}

// Integers of fewer bits lie in memory as bytes do.
Value as_bytes(Value codes) {
  const Tensor& small = codes.fact().constant;
  if (!is_small_integer(small.element())) return codes;
  const Element byte = small.element() == Element::i4 || small.element() == Element::i2 ? Element::i8 : Element::u8;
  return codes.emitter().constant({byte, small.extents(), {std::make_shared<Tensor>(small), small.bytes()}});
}

Value product_of_codes(const Match& m, Value a, const Node& dequantize, NarrowMatMul op) {
  const Value codes = dequantize.inputs[0];
  if (size_of(codes.element()) > 1 || is_small_float(codes.element())) return decline;
  const Value scales = as_matrix(dequantize.inputs[1], true);
  const ScaleBlocks& blocks = dequantize.as<Dequantize>()->blocks;
  const int axis = op.depth_axis();
  if (blocks.size > 1 && blocks.axis != axis) return m.refuse("the blocks of the weights lie across the columns");
  op.block_size = scales.shape()[axis] == 1 ? codes.shape()[axis].value() : blocks.size;
  if (op.block_size < NarrowMatMul::least_block_size) return m.refuse("too few weights share a scale");
  op.bits = bits_of(codes.element()) < 8 ? 4 : 8;
  return emit(op, {a, as_bytes(codes), scales, as_matrix(dequantize.inputs[2], false)});
}

Rule narrow_product(bool in_decoder) {
  const Floats a;
  const Any b;
  return {"narrow weights", node<MatMul>(a, b), [=](const Match& m) {
            const Origin weights(m[b]);
            const NarrowMatMul op{m.root_node().as<MatMul>()->transpose_b != weights.transposed};
            if (weights.quantized() != nullptr) return product_of_codes(m, m[a], *weights.node, op);
            const bool gains = weights.holds_halves() && may_have_few_rows(m[a], in_decoder);
            return gains ? emit(op, {m[a], weights.value}) : decline;
          }};
}

Value gather_codes(const Node& dequantize, int axis, Value indices) {
  ScaleBlocks blocks = dequantize.as<Dequantize>()->blocks;
  if (blocks.size > 1 && blocks.axis == axis) return decline;
  if (blocks.axis > axis) blocks.axis += indices.rank() - 1;
  Values picked = dequantize.inputs;
  for (Value& table : picked) {
    if (table.rank() == 0) continue;
    table = with_rank(table, 2);
    // What all rows share is picked at 0.
    const bool varies = table.shape()[axis] != 1;
    const Value at = varies ? indices : reshape(integers_like(table, {0}), Shape(indices.rank(), 1));
    table = emit(Gather{axis}, {table, at});
  }
  return emit(Dequantize{blocks}, picked);
}

// Only what is picked is widened.
Rule narrow_table() {
  const Any table;
  const Any indices;
  return {"narrow table", node<Gather>(table, indices), [=](const Match& m) {
            const Origin rows(m[table]);
            if (rows.transposed || producer_of(m[table]) == nullptr) return decline;
            const int axis = m.root_node().as<Gather>()->axis;
            if (rows.holds_halves()) return cast(emit_on(m.root_node(), rows.value), m.root().element());
            const Value picked = rows.quantized() != nullptr ? gather_codes(*rows.node, axis, m[indices]) : decline;
            return picked ? narrowed(picked, m.root().element()) : decline;
          }};
}

}  // namespace

void restore_halves(Graph& graph, const PassContext& /*context*/) {
  const bool in_decoder = extends_a_cache(graph);
  for (const Node* node : graph.nodes()) {
    if (node->as<MatMul>() == nullptr || !graph.is_typed(node->outputs[0])) continue;
    const Value weights = Origin(node->inputs[1]).value;
    if (!is_large_matrix(weights) || !is_float_constant(weights)) continue;
    if (!may_have_few_rows(node->inputs[0], in_decoder)) continue;
    Tensor halves = exactly_as<8, 7>(Element::bf16, weights.fact().constant);
    if (!halves) halves = exactly_as<5, 10>(Element::f16, weights.fact().constant);
    if (halves) try_replace(weights, [&] { return cast(graph.constant(halves), Element::f32); });
  }
}

void narrow_weights(Graph& graph, const PassContext& context) {
  apply_rules(graph, {narrow_product(extends_a_cache(graph)), narrow_table()}, context);
}

}  // namespace sprat::passes
