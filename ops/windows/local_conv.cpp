// LocalConv: its shape rule, reference and lowering.
#include "ops/windows/local_conv.hpp"

#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {

Fact LocalConv::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  require_same_element(inputs);
  require_float(x);
  require_rank(x, 4, "the input");
  require_rank(inputs[1], 7, "the weights");
  const Shape& weights = inputs[1].shape;
  const Shape image = require_windows(window, x);
  require(std::ranges::equal(between(weights, 4, 6), Shape(window.kernel), may_equal),
          "the kernel is {}, but the weights are {}", window.kernel, weights);
  require(may_be_size(weights[0] - 1), "the weights are {}, but must have at least one group", weights);
  require(may_equal(x.shape[1], weights[0] * weights[3]), "the input has {} channels, but the weights expect {}",
          x.shape[1], weights[0] * weights[3]);
  Shape shape{x.shape[0], weights[0] * weights[6]};
  for (int axis = 0; axis < 2; ++axis) {
    const Dim& tiles = weights[1 + axis];
    const Dim& size = image[2 + axis];
    require(may_be_size(tiles - 1) && may_equal(floor_div(size, tiles) * tiles, size),
            "axis {} of the output has {} positions, which do not divide into the weights' {} tiles", 2 + axis, size,
            tiles);
    shape.insert(shape.end(), {tiles, floor_div(size, tiles)});
  }
  return {x.element, std::move(shape)};
}

void LocalConv::reference(Tensors inputs, const Tensor& output) const {
  const Strided x = Strided::dense(inputs[0].extents());
  const Strided weights = Strided::dense(inputs[1].extents());
  const Window given = window.resolved(x.extents);
  const Extents& tiled = output.extents();
  const int64_t depth = weights.extents[3];
  const int64_t filters = weights.extents[6];
  int64_t next = 0;
  for_each_index(tiled, [&](const Extents& at) {
    const int64_t group = at[1] / filters;
    const Window::Overlap overlap =
        given.overlap({at[2] * tiled[3] + at[3], at[4] * tiled[5] + at[5]}, spatial(x.extents));
    double sum = 0;
    for_each_index(overlap.kernel.extents, [&](const Extents& tap) {
      const int64_t pixel = x.at({at[0], group * depth, 0, 0}) + overlap.input.at(tap);
      const int64_t weight =
          weights.at({group, at[2], at[4], 0, 0, 0, at[1] % filters}) + overlap.kernel.at(tap) * filters;
      for (int64_t channel = 0; channel < depth; ++channel) {
        sum += inputs[0].get<double>(pixel + channel * x.strides[1]) *
               inputs[1].get<double>(weight + channel * weights.strides[3]);
      }
    });
    output.set(next++, sum);
  });
}

namespace {

Value lower_local_conv(Arguments& call) {
  require_rank(call[1].fact(), 7, "the weights");
  const Window window = read_own_window(call, fixed_kernel(between(call[1].shape(), 4, 6)));
  const Value tiled = emit(LocalConv{window}, call.inputs());
  return reshape(tiled, window.output_shape(call[0].fact(), tiled.shape()[1]));
}

const Registered<Lowering> lowerings{{"ai.sprat.LocalConv", 2, 2, Work::arithmetic, lower_local_conv}};

}  // namespace
}  // namespace sprat
