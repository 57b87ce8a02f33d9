// What several passes ask about values, and the small pieces of graph that several emit.
#include "graph/rewriting/queries.hpp"

#include <algorithm>
#include <cstring>

#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/stored.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::passes {

bool has_one_reader(Value value) {
  const std::span<const Use> uses = uses_of(value);
  return std::ranges::all_of(uses, [&](const Use& use) { return use.node && use.node == uses.front().node; });
}

bool is_float_constant(Value value) { return value.fact().constant && value.element() == Element::f32; }

bool is_small_constant(Value value) {
  constexpr int64_t max_count = 1 << 14;
  return value.fact().constant && value.fact().constant.count() <= max_count;
}

std::optional<double> filling(Value value) {
  if (const Node* node = producer_of(value); node && node->as<Expand>()) value = node->inputs.front();
  const Tensor& tensor = value.fact().constant;
  if (!tensor || tensor.count() == 0) return {};
  // All elements are equal if the tensor equals itself shifted by one.
  const size_t shift = size_of(tensor.element());
  if (std::memcmp(tensor.bytes(), tensor.bytes() + shift, tensor.byte_size() - shift) != 0) return {};
  return tensor.get<double>(0);
}

std::optional<std::vector<double>> by_channel(Value numbers, Value whole, int axis) {
  const Tensor& tensor = numbers.fact().constant;
  if (!tensor || numbers.rank() > whole.rank()) return {};
  const int own_axis = axis - (whole.rank() - numbers.rank());
  const int64_t channels = whole.shape()[axis].value();
  const bool varies = tensor.count() != 1;
  if (varies && (own_axis < 0 || tensor.extents()[own_axis] != channels || tensor.count() != channels)) return {};
  std::vector<double> found(channels);
  for (int64_t i = 0; i < channels; ++i) found[i] = tensor.get<double>(varies ? i : 0);
  return found;
}

bool takes_epilogue(const Node& node) {
  return node.op() && can_be_head(*node.op()) && node.outputs.front().element() == Element::f32;
}

bool is_float_arithmetic(const Node& node) {
  const auto* op = node.as<Pointwise>();
  return op && Program::admits(op->function) &&
         std::ranges::all_of(node.inputs, [](Value input) { return input.element() == Element::f32; });
}

bool is_view(const Node& node) { return node.as<Transpose>() || (node.op() && node.op()->reshapes()); }

const Node* epilogue_head(Value value) {
  Values pending{value};
  for (int visits = 0; visits < Program::max_instructions && !pending.empty(); ++visits) {
    const Value last = pending.back();
    pending.pop_back();
    const Node* node = producer_of(last);
    if (!node || !has_one_reader(last)) continue;
    if (takes_epilogue(*node)) return node;
    if (is_view(*node)) pending.push_back(node->inputs.front());
    if (!is_float_arithmetic(*node)) continue;
    for (const Value input : node->inputs) {
      if (input.shape() == last.shape()) pending.push_back(input);
    }
  }
  return nullptr;
}

std::optional<int> sliced_axis(const Node& slice) {
  const std::optional<Extents> axes = slice.inputs[3].fact().integers();
  if (!axes || axes->size() != 1) return {};
  return axis_in(axes->front(), slice.inputs.front().rank());
}

Value emit_on(const Node& node, Value first) {
  Values inputs = node.inputs;
  inputs.front() = first;
  return emit(*node.op(), std::move(inputs));
}

Value integers_like(Value like, const Extents& list) { return like.emitter().constant(Tensor::list(list)); }

Extents last_two_swapped(int rank) {
  Extents axes = all_axes(rank);
  std::swap(axes[rank - 1], axes[rank - 2]);
  return axes;
}

Value with_rank(Value x, int rank) {
  return x.rank() == rank ? x : emit(Unsqueeze{}, {x, integers_like(x, all_axes(rank - x.rank()))});
}

Value expanded(Value x, const Shape& shape) { return x.shape() == shape ? x : expand(x, shape); }

}  // namespace sprat::passes
