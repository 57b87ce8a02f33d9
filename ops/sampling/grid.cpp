// GridSample, and AffineGrid, which makes its grid.
#include "ops/sampling/grid.hpp"

#include <algorithm>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/window.hpp"

namespace sprat {
namespace {

// After how many elements the mirrored input repeats.
int64_t period_of(const GridSample& op, int64_t size) {
  return op.coordinates == GridSample::Coordinates::centres ? std::max<int64_t>(2 * size - 2, 1) : 2 * size;
}

// A position that reads the same, and is near enough to the input for an integer to hold it.
double brought_near(const GridSample& op, double position, int64_t size) {
  if (op.padding != GridSample::Padding::reflection) return std::clamp(position, -3.0, static_cast<double>(size + 2));
  return std::fmod(position, static_cast<double>(period_of(op, size)));
}

// The element that stands for one beyond the input.
int64_t brought_inside(const GridSample& op, int64_t source, int64_t size) {
  if (op.padding == GridSample::Padding::border) return std::clamp<int64_t>(source, 0, size - 1);
  const int64_t period = period_of(op, size);
  source = (source % period + period) % period;
  return source < size ? source : period - source - (op.coordinates == GridSample::Coordinates::centres ? 0 : 1);
}

}  // namespace

GridSample::Spread GridSample::spread_at(double given, int64_t size) const {
  Spread result;
  const auto add = [&](int64_t source, double weight) {
    if (source < 0 || source >= size) {
      if (padding == Padding::zeros) return;
      source = brought_inside(*this, source, size);
    }
    int at = 0;
    while (at < result.count && result.sources[at] != source) ++at;
    result.weights[at] = at < result.count ? result.weights[at] + weight : weight;
    result.sources[at] = source;
    result.count = std::max(result.count, at + 1);
  };
  if (size == 0) return result;
  const double position = brought_near(*this, given, size);
  if (std::isnan(position)) return result;
  const auto below = static_cast<int64_t>(std::floor(position));
  const double fraction = position - static_cast<double>(below);
  if (mode == Mode::nearest) {
    add(std::llrint(position), 1);
  } else if (mode == Mode::linear) {
    add(below, 1 - fraction);
    add(below + 1, fraction);
  } else {
    for (int tap = -1; tap <= 2; ++tap) add(below + tap, cubic_weight(tap - fraction, -0.75));
  }
  return result;
}

Fact GridSample::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  const Fact& grid = inputs[1];
  require_least_rank(x, 3, "the input");
  require(is_float(grid.element) && grid.rank() >= 2 && may_equal(grid.shape[0], x.shape[0]) &&
              may_equal(grid.dim(-1), x.rank() - 2),
          "the grid must be floats of the shape [{}, ..., {}], not {}", x.shape[0], x.rank() - 2, grid);
  return {x.element, joined(between(x.shape, 0, 2), between(grid.shape, 1, grid.rank() - 1))};
}

void GridSample::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const Tensor& grid = inputs[1];
  const Strided x = Strided::dense(inputs[0].extents());
  const int axes = x.rank() - 2;
  const int64_t channels = x.extents[1];
  const int64_t points = count_of(spatial(output.extents()));
  std::vector<Spread> spreads(axes);
  Extents counts(axes);
  for (int64_t point = 0; point < x.extents[0] * points; ++point) {
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t entry = point * axes + entry_of(axis, axes);
      spreads[axis] = grid.element() == Element::f64 ? spread(grid.get<double>(entry), x.extents[2 + axis])
                                                     : spread(grid.get<float>(entry), x.extents[2 + axis]);
      counts[axis] = spreads[axis].count;
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t plane = point / points * channels + channel;
      double sum = 0;
      for_each_index(counts, [&](const Extents& tap) {
        int64_t offset = plane * x.strides[1];
        double weight = 1;
        for (int axis = 0; axis < axes; ++axis) {
          offset += spreads[axis].sources[tap[axis]] * x.strides[2 + axis];
          weight *= spreads[axis].weights[tap[axis]];
        }
        sum += weight * inputs[0].get<double>(offset);
      });
      output.set(plane * points + point % points, sum);
    }
  }
}

namespace {

Value lower_grid_sample(Arguments& call) {
  using Mode = GridSample::Mode;
  require_rank(call[1].fact(), call[0].rank(), "the grid");
  const GridSample op{call.version() < 20 ? call.choice<Mode>("mode", {"bilinear", "nearest", "bicubic"})
                                          : call.choice<Mode>("mode", {"linear", "nearest", "cubic"}),
                      call.choice<GridSample::Padding>("padding_mode", {"zeros", "border", "reflection"}),
                      call.flag("align_corners") ? GridSample::Coordinates::centres : GridSample::Coordinates::edges};
  return emit(op, call.inputs());
}

// The coordinates of the elements of an axis of this size.
Value evenly_spaced(Value size, Element element, bool centres) {
  const Value count = cast(size, element);
  const Value one = scalar_like(count, 1);
  const Value steps = cast(count_up_to(size), element);
  return (steps + steps - (count - one)) / (centres ? compute(Function::max, {count - one, one}) : count);
}

Value lower_affine_grid(Arguments& call) {
  const Value theta = call[0];
  require_float(theta.fact());
  require_rank(theta.fact(), 3, "theta");
  const List sizes(call[1].fact(), "the size");
  if (!sizes.length() && !theta.shape()[1].is_known()) {
    fail(ErrorCode::unsupported, "AffineGrid needs a size of a fixed length, or a theta with a fixed number of rows");
  }
  const int64_t given = sizes.length() ? *sizes.length() - 2 : theta.shape()[1].value();
  require((given == 2 || given == 3) && may_equal(theta.shape()[1], given) && may_equal(theta.shape()[2], given + 1),
          "theta and the size must be [batch, 2, 3] and [4], or [batch, 3, 4] and [5], not {} and {}", theta.shape(),
          call[1].shape());
  const auto axes = static_cast<int>(given);
  const Value size = reshape(call[1], {axes + 2});
  Shape column_shape(axes + 2, 1);
  column_shape.front() = theta.shape()[0];
  column_shape[1] = axes;
  const auto column = [&](int i) { return reshape(slice(theta, 2, i, i + 1), column_shape); };
  const bool centres = call.flag("align_corners");
  Value grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Value coordinates = evenly_spaced(slice(size, 0, axis + 2, axis + 3), theta.element(), centres);
    grid = grid + along(coordinates, axis + 2, axes + 2) * column(axes - 1 - axis);
  }
  // The coordinates come last only now, so that the arithmetic runs along long rows.
  return transpose(grid, joined(joined({0}, spatial(all_axes(axes + 2))), {1}));
}

const Registered<Lowering> lowerings{
    {"AffineGrid", 2, 2, Work::arithmetic, lower_affine_grid},
    {"GridSample", 2, 2, Work::mixed_arithmetic, lower_grid_sample},
};

}  // namespace
}  // namespace sprat
