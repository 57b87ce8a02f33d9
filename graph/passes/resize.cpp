// A 1x1 convolution mixes channels and a Resize mixes pixels, so either may go first. Before an image grows, the
// convolution has a fraction of the pixels.
#include "ops/sampling/resize.hpp"

#include <algorithm>

#include "graph/passes/passes.hpp"
#include "ops/movement/movement.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::passes {
namespace {

bool mixes_only_channels(const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups != 1) return false;
  const Window& window = conv->window;
  const Extents ones(window.rank(), 1);
  const Extents zeros(window.rank(), 0);
  return window.kernel == ones && window.strides == ones && window.pads_before == zeros && window.pads_after == zeros;
}

// Whether the node is a Resize that at least doubles the pixels, and leaves images and channels as they are.
bool enlarges(const Node* node) {
  const auto* op = node != nullptr ? node->as<Resize>() : nullptr;
  if (op == nullptr || op->aspect != Resize::Aspect::stretch || op->coordinates > Resize::Coordinates::asymmetric) {
    return false;
  }
  const Shape& before = node->inputs[0].shape();
  const Shape& after = node->outputs[0].shape();
  const Fact& target = node->inputs[1].fact();
  if (op->axes != all_axes(before.rank()) || before[0] != after[0] || before[1] != after[1]) return false;
  if (!is_float(target.element)) {
    const auto pixels = [](const Shape& shape) { return Shape(shape.begin() + 2, shape.end()).count(); };
    return at_most(2 * pixels(before), pixels(after)) == true;
  }
  if (!target.constant || target.constant.get<double>(0) != 1 || target.constant.get<double>(1) != 1) return false;
  double growth = 1;
  for (int axis = 2; axis < before.rank(); ++axis) growth *= target.constant.get<double>(axis);
  return growth >= 2;
}

Value resized_like(const Node& resize, Value x) {
  Resize op = *resize.as<Resize>();
  op.axes.erase(op.axes.begin(), op.axes.begin() + 2);
  return emit(op, {x, slice(resize.inputs[1], 0, 2, x.rank())});
}

Value joined_channels(const Values& parts) { return parts.size() == 1 ? parts[0] : emit(Concat{1}, parts); }

// Decoders join what has grown to what was already large. The convolution of those is a sum over the parts.
Rule conv_before_resize() {
  const Floats x;
  const Constant weights;
  return {"Conv before Resize", node_if(mixes_only_channels, {x, weights}), [=](const Match& m) {
            const Node* source = producer_of(m[x]);
            if (source == nullptr || !has_one_reader(m[x])) return decline;
            const auto* concat = source->as<Concat>();
            Values parts = concat != nullptr && concat->axis == 1 ? source->inputs : Values{m[x]};
            const auto grown = std::ranges::find_if(parts, [&](Value part) {
              // With many more filters than channels, resizing their results would cost what the product saves.
              return enlarges(producer_of(part)) && has_one_reader(part) &&
                     at_most(m[weights].shape()[0], 2 * part.shape()[1]) == true;
            });
            if (grown == parts.end()) return decline;
            Dim first = 0;
            for (const Value part : std::span(parts.begin(), grown)) first = first + part.shape()[1];
            const Dim end = first + grown->shape()[1];
            const Node& resize = *producer_of(*grown);
            const Op& conv = *m.root_node().op();
            const Value own = resized_like(resize, emit(conv, {resize.inputs[0], slice(m[weights], 1, first, end)}));
            parts.erase(grown);
            if (parts.empty()) return own;
            const Values others{slice(m[weights], 1, 0, first), slice(m[weights], 1, end, m[weights].shape()[1])};
            return emit(conv, {joined_channels(parts), joined_channels(others)}) + own;
          }};
}

Rules resize_rules() { return {conv_before_resize()}; }

const Registered<Topic> topics{{"resize", Phase::folding, resize_rules}};

}  // namespace
}  // namespace sprat::passes
