// A convolution and its gradients, on tensors and shapes that are in upstream's axis orders.
#pragma once

#include "ops/upstream/axis_order.hpp"
#include "ops/upstream/convolution.hpp"

namespace sprat {

struct ConvLayer {
  // What upstream calls the operands, for messages.
  struct Names {
    std::string_view x;
    std::string_view filter;
    std::string_view dy;
  };

  Names names;
  AxisOrder data_order;
  AxisOrder filter_order;
  Convolution geometry;
  // The filter's M is then a multiplier K, and output channel c * K + k reads only channel c.
  bool depthwise = false;
  bool flips = false;

  Shape output_shape(const Shape& x, const Shape& filter) const;
  Shape transposed_shape(const Shape& x, const Shape& filter) const;

  Value forward(Value x, Value filter) const;
  // Of 8-bit integers, to int32.
  Value integer_forward(Value x, Value filter) const;
  // Its filter is that of the convolution that it undoes. It is not depthwise.
  Value transposed(Value x, Value filter) const;
  // `y` itself if the bias, a vector, is null.
  Value biased(Value y, Value bias, std::string_view what) const;

  // The gradients of `forward`.
  Value input_gradient(Value dy, Value filter, const Shape& x) const;
  Value filter_gradient(Value x, Value dy, const Shape& filter) const;
};

}  // namespace sprat
