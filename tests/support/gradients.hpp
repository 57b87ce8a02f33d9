// Checks a gradient against finite differences of its forward operator.
#pragma once

#include <cstring>

#include "tests/support/tensors.hpp"

namespace sprat::test {

// Fails the test unless `gradient` is the derivative, by each element of `x`, of the sum of `forward(x) * upstream`.
// All tensors are float64. `forward` maps a Tensor to a Tensor, and must be smooth within 1e-5 of `x`.
template <class Forward>
void check_gradient(const Forward& forward, const Tensor& x, const Tensor& upstream, const Tensor& gradient,
                    double tolerance = 1e-6) {
  constexpr double step = 1e-5;
  const auto loss_with = [&](int64_t element, double change) {
    const Tensor moved(x.element(), x.extents());
    std::memcpy(moved.bytes(), x.bytes(), x.byte_size());
    moved.set(element, x.get<double>(element) + change);
    const Tensor y = forward(moved);
    require(y.extents() == upstream.extents(), "the output is {}, but its gradient is {}", y, upstream);
    double loss = 0;
    for (int64_t i = 0; i < y.count(); ++i) loss += y.get<double>(i) * upstream.get<double>(i);
    return loss;
  };
  const Tensor slopes(Element::f64, x.extents());
  for (int64_t i = 0; i < x.count(); ++i) slopes.set(i, (loss_with(i, step) - loss_with(i, -step)) / (2 * step));
  check_close(gradient, slopes, tolerance);
}

}  // namespace sprat::test
