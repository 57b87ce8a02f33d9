// Checks of parameters and shapes whose messages use upstream's names, given as `what`, and upstream's axis orders.
#pragma once

#include <initializer_list>

#include "ops/upstream/axis_order.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// The largest kernel size, stride, dilation or pad.
constexpr int64_t largest_parameter = std::numeric_limits<int32_t>::max();

int64_t in_range(int64_t value, std::string_view what, int64_t least, int64_t most = largest_parameter);
// `form` shows the entries, and so tells how many there are: "[h, w]".
Extents in_form(Extents values, std::string_view what, std::string_view form, int64_t least);
// An integer that stands for one of `meanings`, counted from 0.
int in_codes(int64_t code, std::string_view what, std::initializer_list<std::string_view> meanings);
// The two spatial ones of four strides or dilations, which are 1 for the batch and the channels.
Extents image_steps(const Extents& steps, const AxisOrder& order, std::string_view what);

// The shape that a vector of any signed integer type lists. A size that only a run can tell is a symbol.
Shape listed_shape(Value sizes, int rank, std::string_view what);
void check_types(Value a, std::string_view a_name, Value b, std::string_view b_name);
// Throws if `x` provably has another shape.
void check_shape(Value x, const Shape& shape, std::string_view what);
// `x`, checked likewise. What free sizes leave open is checked in each run.
Value with_shape(Value x, const Shape& shape, std::string_view what);
// `image` with each spatial size replaced by the number of the window's positions, which must be at least 1.
Shape window_positions(const Window& window, Shape image, const AxisOrder& order, std::string_view what);

}  // namespace sprat
