// Keeps quantized tensors in bytes between products: through views, Concats, pools and functions of one number.
#include "graph/passes/bytes.hpp"

#include <algorithm>
#include <cmath>

#include "graph/passes/passes.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/quantized/bytes.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::passes {

bool are_levels(Value zeros, Element element) {
  if (const Node* node = producer_of(zeros)) return node->as<Cast>() && node->inputs[0].element() == element;
  const Tensor& numbers = zeros.fact().constant;
  const float least = element == Element::i8 ? -128 : 0;
  for (int64_t i = 0; i < numbers.count(); ++i) {
    const auto number = numbers.get<float>(i);
    if (number != std::clamp(std::floor(number), least, least + 255)) return false;
  }
  return static_cast<bool>(numbers);
}

bool converts_bytes(const Node& node) {
  const bool may = node.as<Quantize>() || node.as<Dequantize>();
  return may && sprat::converts_bytes(*node.op(), facts_of(node.inputs)) && are_levels(node.inputs[2], Element::u8);
}

std::optional<ByteCoding> byte_coding(const Node* node) {
  if (node == nullptr || !converts_bytes(*node)) return {};
  const std::optional<double> scale = node->inputs[1].fact().scalar();
  const std::optional<double> zero = node->inputs[2].fact().scalar();
  if (!zero || !(scale > 0x1p-100 && scale < 0x1p100)) return {};
  return ByteCoding{static_cast<float>(*scale), static_cast<uint8_t>(*zero)};
}

namespace {

// The bytes 0 to 255, each with the bits of `flipped` changed.
Tensor all_bytes(Element element, uint8_t flipped = 0) {
  const Tensor table(element, {256});
  for (int i = 0; i < 256; ++i) table.data<uint8_t>()[i] = i ^ flipped;
  return table;
}

// Between int8 and uint8, with the order kept: the values move by 128.
Value resigned(Value bytes, Element to) {
  return bytes.element() == to ? bytes : emit(Recode{}, {bytes, bytes.emitter().constant(all_bytes(to, 0x80))});
}

bool has_signed_zero(const Node& node) {
  return node.inputs[1].rank() == 0 && node.inputs[2].fact().constant && are_levels(node.inputs[2], Element::i8);
}

Value unsigned_zero(const Node& node) { return node.inputs[2] + scalar_like(node.inputs[2], 128); }

// Processors multiply unsigned bytes by signed weights. Inside a region, the Recodes of these two rules cancel.
Rule quantize_unsigned() {
  return {"Quantize to unsigned bytes", node<Quantize>(), [](const Match& m) {
            const Node& node = m.root_node();
            Quantize op = *node.as<Quantize>();
            if (op.to != Element::i8 || !has_signed_zero(node) || node.inputs[0].fact().constant) return decline;
            op.to = Element::u8;
            return resigned(emit(op, {node.inputs[0], node.inputs[1], unsigned_zero(node)}), Element::i8);
          }};
}

Rule dequantize_unsigned() {
  const Any x;
  return {"Dequantize from unsigned bytes", node<Dequantize>(x), [=](const Match& m) {
            const Node& node = m.root_node();
            if (m[x].element() != Element::i8 || !has_signed_zero(node) || m[x].fact().constant) return decline;
            return emit(*node.op(), {resigned(m[x], Element::u8), node.inputs[1], unsigned_zero(node)});
          }};
}

// A window of pads alone would give minus infinity, which no byte stands for.
bool is_plain_max_pool(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->kind != Pool::Kind::max || pool->window.rank() > 3) return false;
  const Window& window = pool->window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t pad = std::max(window.pads_before[axis], window.pads_after[axis]);
    if (window.dilations[axis] > 1 || pad >= window.kernel[axis]) return false;
  }
  return true;
}

Rule pool_on_bytes() {
  const Any x;
  const Pattern pool = node_if(is_plain_max_pool, {shared(node<Cast>(x))});
  return {"MaxPool on bytes", node<Cast>(pool), [=](const Match& m) {
            if (!is_byte(m[x].element()) || m[x].element() != m.root().element()) return decline;
            return resigned(emit_on(m.node(pool), resigned(m[x], Element::u8)), m[x].element());
          }};
}

// So that it meets the product that makes its input, or the Dequantize or Recode that it undoes.
Rule coding_first() {
  const auto codes = [](const Node& node) { return node.as<Recode>() || (node.as<Quantize>() && byte_coding(&node)); };
  const auto passes_bytes = [](const Node& node) {
    return is_view(node) || node.as<Concat>() || node.as<Slice>() || is_plain_max_pool(node);
  };
  const Pattern mover = node_if(passes_bytes, {});
  return {"bytes through a move", node_if(codes, {mover}), [=](const Match& m) {
            const Node& node = m.node(mover);
            Values inputs = node.inputs;
            const Node* source = producer_of(inputs[0]);
            const bool is_free = source && (source->as<Dequantize>() || source->as<Recode>());
            if (node.as<Pool>() && m.root_node().as<Recode>()) return decline;
            if ((node.as<Slice>() || (node.as<Pool>() && !has_one_reader(inputs[0]))) && !is_free) return decline;
            for (Value& input : std::span(inputs).first(node.as<Concat>() ? inputs.size() : 1)) {
              input = emit_on(m.root_node(), input);
            }
            return emit(*node.op(), inputs);
          }};
}

// So that it meets the product that reads it.
Rule dequantize_last() {
  const Any x;
  const Pattern floats = shared(node<Dequantize>(x));
  return {"Dequantize after a view", node_if(is_view, {floats}), [=](const Match& m) {
            if (m[x].fact().constant || !converts_bytes(m.node(floats))) return decline;
            return emit_on(m.node(floats), emit_on(m.root_node(), m[x]));
          }};
}

// Computes a value for each of the 256 bytes, if it depends on one tensor of them alone, element by element.
class Tabulation {
 public:
  Value source() const { return source_; }

  // A constant; null if there is none.
  Value table_of(Value value) {
    constexpr int most_nodes = 64;
    if (value.fact().constant) return value.shape().count() == 1 ? reshape(value, {}) : Value();
    const Node* node = producer_of(value);
    const bool is_followed = node && (node->as<Recode>() || !is_byte(value.element()));
    return is_followed ? (++nodes_ <= most_nodes ? table_of(*node) : Value()) : start_at(value);
  }

  Value table_of(const Node& node) {
    const bool takes_number = node.as<Quantize>() || node.as<Dequantize>() || node.as<Pointwise>() || node.as<Cast>();
    if (!takes_number && !node.as<Recode>()) return {};
    Values inputs = node.inputs;
    for (Value& input : std::span(inputs).first(takes_number ? inputs.size() : 1)) {
      if (input = table_of(input); !input) return {};
    }
    const Value table = emit(*node.op(), inputs);
    return table.fact().constant ? table : Value();
  }

 private:
  Value start_at(Value bytes) {
    if (!is_byte(bytes.element()) || (source_ && source_ != bytes)) return {};
    source_ = bytes;
    return bytes.emitter().constant(all_bytes(bytes.element()));
  }

  Value source_;
  int nodes_ = 0;
};

Rule function_of_bytes() {
  const auto ends_function = [](const Node& node) {
    return (node.as<Quantize>() || node.as<Recode>()) && is_byte(node.outputs[0].element());
  };
  return {"function of bytes", node_if(ends_function, {}), [](const Match& m) {
            Tabulation tabulation;
            const Value table = tabulation.table_of(m.root_node());
            const Value x = tabulation.source();
            if (!table || !x) return decline;
            if (table.fact().constant == all_bytes(x.element())) return x;
            return x == m.root_node().inputs[0] ? decline : emit(Recode{}, {x, table});
          }};
}

Rules byte_rules() {
  return {quantize_unsigned(), dequantize_unsigned(), pool_on_bytes(),
          coding_first(),      dequantize_last(),     function_of_bytes()};
}

const Registered<Topic> topics{{"bytes", Phase::integers, byte_rules, Preference::first}};

}  // namespace
}  // namespace sprat::passes
