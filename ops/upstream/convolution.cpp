// Spells a convolution's geometry for the canonical operators.
#include "ops/upstream/convolution.hpp"

#include "ops/lowering.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Attribute list(const Extents& values) { return std::vector<int64_t>(values.begin(), values.end()); }

}  // namespace

Attributes window_attributes(const Window& window) {
  Attributes attributes{{"strides", list(window.strides)}, {"dilations", list(window.dilations)}};
  if (!window.kernel.empty()) attributes["kernel_shape"] = list(window.kernel);
  if (window.padding == Window::Padding::given) {
    attributes["pads"] = list(joined(window.pads_before, window.pads_after));
  } else {
    attributes["auto_pad"] = std::string(window.padding == Window::Padding::same_upper ? "SAME_UPPER" : "SAME_LOWER");
  }
  return attributes;
}

Attributes Convolution::attributes() const {
  Attributes attributes = window_attributes(window);
  attributes.erase("kernel_shape");
  attributes["group"] = groups;
  return attributes;
}

Value Convolution::forward(Value x, Value filter) const { return apply_named("Conv", {x, filter}, attributes()); }

Value Convolution::transposed(Value x, Value filter) const {
  return apply_named("ConvTranspose", {x, filter}, attributes());
}

Value Convolution::input_gradient(Value dy, Value filter, Value x_shape) const {
  return apply_own("ConvGradInput", {dy, filter, x_shape}, attributes()).front();
}

Value Convolution::filter_gradient(Value x, Value dy, Value filter_shape) const {
  return apply_own("ConvGradWeight", {x, dy, filter_shape}, attributes()).front();
}

Value bias_gradient(Value dy, int channel_axis) {
  Extents others = all_axes(dy.rank());
  others.erase(others.begin() + channel_axis);
  return emit(Reduce{.keep_axes = false}, {dy, constant_list(dy.emitter(), others)});
}

}  // namespace sprat
