// Reading a tensor at positions that another one lists.
#pragma once

#include <array>

#include "ops/core/emitter.hpp"

namespace sprat {

// (x [batch, channels, spatial axes...], grid [batch, any axes..., a coordinate for each spatial axis]) gives
// [batch, channels, the grid's axes...].
struct GridSample {
  enum class Mode : uint8_t { linear, nearest, cubic };
  enum class Padding : uint8_t { zeros, border, reflection };
  enum class Coordinates : uint8_t {
    edges,    // -1 and 1 are the outer edges of the first and last elements.
    centres,  // They are those elements' centres.
    indices,  // A coordinate counts elements.
  };

  // The distinct elements of one axis that a coordinate reads. There are none for NaN.
  struct Spread {
    int count = 0;
    std::array<int64_t, 4> sources;
    std::array<double, 4> weights;
  };

  static constexpr std::string_view name = "GridSample";
  Mode mode = Mode::linear;
  Padding padding = Padding::zeros;
  Coordinates coordinates = Coordinates::edges;

  // Which of a point's coordinates is that of a spatial axis. Only indices come in the order of the axes.
  int entry_of(int axis, int axes) const { return coordinates == Coordinates::indices ? axis : axes - 1 - axis; }
  // In the grid's own precision, so that a coordinate's rounding error does not decide which element is nearest.
  template <class Real>
  Spread spread(Real coordinate, int64_t size) const {
    const auto length = static_cast<Real>(size);
    Real position = coordinate;
    if (coordinates == Coordinates::centres) position = (coordinate + 1) / 2 * (length - 1);
    if (coordinates == Coordinates::edges) position = ((coordinate + 1) * length - 1) / 2;
    return spread_at(position, size);
  }
  // For a position that counts elements.
  Spread spread_at(double given, int64_t size) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const GridSample&) const = default;
};

}  // namespace sprat
