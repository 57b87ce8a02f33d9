// Products of dequantized bytes as ByteProducts, which then take in the arithmetic up to the next Quantize.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/passes/bytes.hpp"
#include "graph/passes/passes.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/quantized/bytes.hpp"
#include "ops/quantized/integer_products.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::passes {
namespace {

using Numbers = std::vector<double>;

Value constant_like(Value like, const Numbers& numbers, const Extents& extents) {
  return like.emitter().constant(Tensor::of(extents, std::vector<float>(numbers.begin(), numbers.end())));
}

// The products in one sum.
int64_t terms_of(const ByteProduct& op, Value weights) {
  return weights.shape().count().value() / weights.shape()[op.weights_axis()].value();
}

// Bytes are multiplied four channels at a time, or four rows at a time in a depthwise filter.
bool is_faster_on_bytes(const ByteProduct& op, Value weights) {
  if (!op.conv) return weights.rank() == 2;
  const Window& window = op.conv->window;
  if (op.conv->groups == 1 || weights.shape()[1].value() >= 4) return window.rank() <= 3;
  return weights.shape()[0] == op.conv->groups && weights.shape()[1] == 1 && window.rank() <= 2;
}

Rule product_on_bytes() {
  const Any x;
  const Any weights;
  const Pattern left = shared(node<Dequantize>(x));
  const Pattern right = shared(node<Dequantize>(weights));
  const Pattern product = node<Conv>(left, right) | node<MatMul>(left, right) | node<IntegerSums>(left, right);
  return {"product on bytes", product, [=](const Match& m) {
            const Values& coded = m.node(right).inputs;
            if (m[x].fact().constant || m[weights].fact().constant.count() <= 0) return decline;
            if (!converts_bytes(m.node(left))) return m.refuse("the input is not of bytes with one scale");
            if (!is_byte(m[weights].element()) || !are_levels(coded[2], m[weights].element())) return decline;

            const auto* sums = m.root_node().as<IntegerSums>();
            const Op& plain = sums ? sums->product : *m.root_node().op();
            ByteProduct op{.to = m.root().element()};
            if (plain.as<Conv>()) op.conv = *plain.as<Conv>();
            if (plain.as<MatMul>()) op.matmul = *plain.as<MatMul>();
            if (!is_faster_on_bytes(op, m[weights])) return m.refuse("floats are faster for weights of this shape");
            if (!sums && terms_of(op, m[weights]) > std::numeric_limits<int32_t>::max() / (255 * 255)) {
              return m.refuse("the sums might not fit in 32 bits");
            }
            const auto scales = by_channel(coded[1], m[weights], op.weights_axis());
            const auto zeros = by_channel(coded[2], m[weights], op.weights_axis());
            if (!scales || !zeros || m.as<Dequantize>(right).blocks.size > 1) {
              return m.refuse("the weights have more than one scale for a channel");
            }
            const int64_t channels = std::ssize(*zeros);
            const Value result =
                emit(op, {m[x], m.node(left).inputs[2], m[weights], constant_like(m[x], *zeros, {channels})});
            if (sums) return result;
            const int rank = result.rank();
            const Value scale = constant_like(m[x], *scales, running_along(channels, op.output_axis(rank), rank));
            return result * (m.node(left).inputs[1] * scale);
          }};
}

// Sums that are short enough are the same as float32 and as int32.
Rule sums_as_cast() {
  const Pattern sums = node<ByteProduct>();
  return {"sums in the type wanted", node<Cast>(sums) | apply(Function::round, sums), [=](const Match& m) {
            ByteProduct op = m.as<ByteProduct>(sums);
            const Values& inputs = m.node(sums).inputs;
            const Element from = std::exchange(op.to, m.root().element());
            const bool is_exact = terms_of(op, inputs[ByteProduct::weights]) <= IntegerSums::exact_terms;
            const bool is_same = op.to == Element::f32 || (op.to == Element::i32 && is_exact);
            return from != Element::u8 && is_same ? emit(op, inputs) : decline;
          }};
}

// (sums + biases) * scales
struct Affine {
  const Node* product;
  Numbers biases;
  Numbers scales;
};

// Empty unless nothing else reads a value on the way.
std::optional<Affine> as_affine(Value value, int steps = 8) {
  const Node* node = producer_of(value);
  if (node == nullptr || !has_one_reader(value) || steps == 0 || value.element() != Element::f32) return {};
  if (node->as<ByteProduct>()) {
    const int64_t channels = node->inputs[ByteProduct::weight_zeros].shape()[0].value();
    return Affine{node, Numbers(channels, 0), Numbers(channels, 1)};
  }
  const auto* op = node->as<Pointwise>();
  if (op == nullptr || (op->function != Function::add && op->function != Function::mul)) return {};
  const size_t varying = node->inputs[0].fact().constant ? 1 : 0;
  std::optional<Affine> affine = as_affine(node->inputs[varying], steps - 1);
  if (!affine || node->inputs[varying].shape() != value.shape()) return {};
  const int axis = affine->product->as<ByteProduct>()->output_axis(value.rank());
  const std::optional<Numbers> numbers = by_channel(node->inputs[1 - varying], value, axis);
  if (!numbers) return {};
  for (size_t i = 0; i < numbers->size(); ++i) {
    if (op->function == Function::mul) affine->scales[i] *= (*numbers)[i];
    if (op->function == Function::add) affine->biases[i] += (*numbers)[i] / affine->scales[i];
  }
  return affine;
}

// The product with an output of bytes, each step of which is worth `step`.
Value requantized(Affine affine, double step, Levels levels, std::optional<ByteProduct::Residual> residual = {},
                  Value addend = {}) {
  for (double& scale : affine.scales) scale /= step;
  const auto is_moderate = [](double number) { return std::abs(number) < 0x1p60; };
  if (!std::ranges::all_of(affine.biases, is_moderate) || !std::ranges::all_of(affine.scales, is_moderate)) return {};
  ByteProduct op = *affine.product->as<ByteProduct>();
  op.to = Element::u8;
  op.levels = levels;
  op.residual = residual;
  Values inputs = affine.product->inputs;
  for (const Numbers* numbers : {&affine.biases, &affine.scales}) {
    inputs.push_back(constant_like(inputs[0], *numbers, {std::ssize(*numbers)}));
  }
  if (addend) inputs.push_back(addend);
  return emit(op, inputs);
}

// `own` comes from a product, as floats or through bytes. `other` is dequantized.
Value with_residual(Value own, Value other, float step, Levels levels) {
  const Node* decoder = producer_of(other);
  const std::optional<ByteCoding> coding = byte_coding(decoder);
  if (!coding || other.shape() != own.shape()) return {};
  ByteProduct::Residual residual{.zero = static_cast<float>(coding->zero), .scale = coding->scale / step};
  if (residual.scale > 0x1p60) return {};
  if (const auto affine = as_affine(own)) return requantized(*affine, step, levels, residual, decoder->inputs[0]);

  const std::optional<ByteCoding> inner = byte_coding(producer_of(own));
  if (!inner || own == other || !has_one_reader(own)) return {};
  const Value bytes = producer_of(own)->inputs[0];
  const Node* product = producer_of(bytes);
  if (product == nullptr || !product->as<ByteProduct>() || !has_one_reader(bytes)) return {};
  ByteProduct op = *product->as<ByteProduct>();
  residual.gain = inner->scale / step;
  if (op.residual || op.levels.zero != inner->zero || residual.gain > 0x1p60) return {};
  residual.inner = std::exchange(op.levels, levels);
  op.residual = residual;
  return emit(op, joined(product->inputs, {decoder->inputs[0]}));
}

// Of two products that are added, the later one takes the Add, as the other's result is ready by then.
int age_of(Value value) {
  const Node* node = producer_of(value);
  return node && node->as<Dequantize>() ? node->inputs[0].id() : value.id();
}

Rule quantize_into_product() {
  const Floats y;
  const Pattern clamped = apply(Function::clamp, y);
  return {"Quantize into product", node<Quantize>(clamped | y), [=](const Match& m) {
            const std::optional<ByteCoding> coding = byte_coding(&m.root_node());
            if (!coding) return decline;
            Levels levels{coding->zero};
            if (m[clamped]) {
              const auto level = [whole = levels, &coding](double bound) {
                return static_cast<uint8_t>(whole.centred(static_cast<float>(bound) / coding->scale) + coding->zero);
              };
              const auto& bounds = m.as<Pointwise>(clamped);
              if (!(bounds.alpha <= bounds.beta)) return decline;
              levels = {coding->zero, level(bounds.alpha), level(bounds.beta)};
            }
            if (const auto affine = as_affine(m[y])) return requantized(*affine, coding->scale, levels);

            const Node* sum = producer_of(m[y]);
            if (!sum || !sum->as<Pointwise>() || sum->as<Pointwise>()->function != Function::add) return decline;
            if (!has_one_reader(m[y])) return decline;
            const auto [early, late] = std::ranges::minmax(sum->inputs[0], sum->inputs[1], {}, age_of);
            const Value fused = with_residual(late, early, coding->scale, levels);
            return fused ? fused : with_residual(early, late, coding->scale, levels);
          }};
}

Rules byte_product_rules() { return {product_on_bytes(), sums_as_cast(), quantize_into_product()}; }

const Registered<Topic> topics{{"byte product", Phase::integers, byte_product_rules}};

}  // namespace
}  // namespace sprat::passes
