// What the references of the pools and their gradients share. `taps` says where in `x` a window's elements lie.
#pragma once

#include "ops/reference.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// Calls `visitor(output offset, spatial position, taps)` for each window, with the taps that are inside the input.
template <class Visitor>
void for_each_window(const Window& given, const Tensor& x, const Tensor& output, Visitor visitor) {
  const Extents sizes = spatial(x.extents());
  const int64_t plane = count_of(sizes);
  int64_t next = 0;
  for_each_index(output.extents(), [&](const Extents& index) {
    const Extents position = spatial(index);
    Strided taps = given.overlap(position, sizes).input;
    taps.offset += (index[0] * x.extents()[1] + index[1]) * plane;
    visitor(next++, position, taps);
  });
}

// Calls `visitor(offset)` in row-major order.
template <class Visitor>
void for_each_tap(const Strided& taps, Visitor visitor) {
  for_each_index(taps.extents, [&](const Extents& tap) { visitor(taps.at(tap)); });
}

template <class Wide>
struct Maximum {
  Wide value = convert<Wide>(-std::numeric_limits<double>::infinity());
  int64_t offset = -1;  // If there is no tap.
};

// A NaN is larger than any number.
template <class Wide = double>
Maximum<Wide> first_maximum(const Tensor& x, const Strided& taps) {
  Maximum<Wide> best;
  for_each_tap(taps, [&](int64_t offset) {
    const auto value = x.get<Wide>(offset);
    if (best.offset < 0 || (!std::isnan(best.value) && !(value <= best.value))) best = {value, offset};
  });
  return best;
}

inline double sum_of(const Tensor& x, const Strided& taps) {
  double sum = 0;
  for_each_tap(taps, [&](int64_t offset) { sum += x.get<double>(offset); });
  return sum;
}

}  // namespace sprat
