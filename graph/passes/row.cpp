// Computes only the rows that are read, by moving a Slice up through operators that treat rows separately.
// A classifier that reads one token of a transformer then runs most of its last layer on that token alone.
#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/reductions/normalize.hpp"

namespace sprat::passes {
namespace {

// The same cut as a Slice makes, in other tensors.
struct Cut {
  const Node& slice;
  int axis;

  Value whole() const { return slice.inputs.front(); }

  Value operator()(Value x, int own_axis) const {
    return emit(Slice{}, {x, slice.inputs[1], slice.inputs[2], integers_like(x, {own_axis}), slice.inputs[4]});
  }
};

// The inputs whose rows along `axis` give the output's, one for one. None if the operator mixes them.
InputSet row_inputs(const Node& node, int axis) {
  constexpr InputSet every = InputSet::from(0);
  const Value output = node.outputs.front();
  // A Slice between a convolution and its epilogue would cost more than it saves.
  if (node.as<Pointwise>() || node.as<Cast>()) {
    const Node* head = epilogue_head(output);
    return !head || head->as<MatMul>() || head->as<NarrowMatMul>() || head->as<Normalize>() ? every : InputSet{};
  }
  if (const auto* op = node.as<Normalize>()) return axis < op->axis ? every : InputSet{};
  if (const auto* op = node.as<Softmax>()) return axis != op->axis ? every : InputSet{};
  if (node.as<NarrowMatMul>()) return {0b1};
  constexpr InputSet left_and_mask{0b1001};
  if (node.as<MatMul>() || node.as<Attention>()) return axis == output.rank() - 2 ? left_and_mask : every;
  return {};
}

Value through_rows(const Node& node, const Cut& cut) {
  if (cut.axis == cut.whole().rank() - 1) return decline;
  const InputSet rows = row_inputs(node, cut.axis);
  if (rows.bits == 0) return decline;
  Values inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (rows.contains(i)) inputs[i] = part_for_broadcast(inputs[i], cut.whole(), cut.axis, cut);
    if (!inputs[i]) return decline;
  }
  return emit(*node.op(), inputs);
}

// A Reshape keeps an axis if its input has one of the same size, after as many elements.
Value through_reshape(Value x, const Cut& cut) {
  const Shape& shape = cut.whole().shape();
  const Dim outer = Shape(shape.begin(), shape.begin() + cut.axis).count();
  Dim own_outer = 1;
  for (int axis = 0; axis < x.rank(); own_outer = own_outer * x.shape()[axis++]) {
    if (own_outer == outer && x.shape()[axis] == shape[cut.axis]) {
      return reshape(cut(x, axis), cut.slice.outputs.front().shape());
    }
  }
  return decline;
}

Rule slice_first() {
  const Pattern whole = node_if([](const Node&) { return true; }, {});
  return {"Slice first", node<Slice>(whole), [=](const Match& m) {
            const std::optional<int> axis = sliced_axis(m.root_node());
            if (!axis) return decline;
            const Cut cut{m.root_node(), *axis};
            const Node& node = m.node(whole);
            if (const auto* op = node.as<Transpose>()) {
              return emit_on(node, cut(node.inputs.front(), static_cast<int>(op->axes[*axis])));
            }
            return node.op()->reshapes() ? through_reshape(node.inputs.front(), cut) : through_rows(node, cut);
          }};
}

Rules row_rules() { return {slice_first()}; }

const Registered<Topic> topics{{"row", Phase::folding, row_rules}};

}  // namespace
}  // namespace sprat::passes
