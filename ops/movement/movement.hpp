// Operators that only copy elements, along strides.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// Axis i of the output is axis `axes[i]` of the input.
struct Transpose {
  static constexpr std::string_view name = "Transpose";
  Extents axes;

  Fact infer(Facts inputs) const;
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;
  bool operator==(const Transpose&) const = default;
};

// (data, starts, ends, axes, steps). Split is a Slice for each part.
struct Slice {
  static constexpr std::string_view name = "Slice";
  static constexpr InputSet shaping = InputSet::from(1);

  Fact infer(Facts inputs) const;
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;
  bool operator==(const Slice&) const = default;
};

// (sizes, total) gives 0 and then the end of each part, for a Split whose sizes are known only in a run.
struct SplitPoints {
  static constexpr std::string_view name = "SplitPoints";

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const SplitPoints&) const = default;
};

struct Concat {
  static constexpr std::string_view name = "Concat";
  int axis = 0;

  Fact infer(Facts inputs) const;
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;
  bool operator==(const Concat&) const = default;
};

// (data, shape). ConstantOfShape is the Expand of a scalar.
struct Expand {
  static constexpr std::string_view name = "Expand";
  static constexpr InputSet shaping = InputSet::from(1);

  std::optional<Fact> infer(Facts inputs) const;
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;
  bool operator==(const Expand&) const = default;
};

// (data, repeats)
struct Tile {
  static constexpr std::string_view name = "Tile";
  static constexpr InputSet shaping = InputSet::from(1);

  Fact infer(Facts inputs) const;
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;
  bool operator==(const Tile&) const = default;
};

// (data, filler, pads, axes). `pads` holds the amounts before each of `axes`, then those after; negative ones crop.
struct Pad {
  enum class Mode : uint8_t { constant, reflect, edge, wrap };

  static constexpr std::string_view name = "Pad";
  static constexpr InputSet shaping = InputSet::from(2);
  Mode mode = Mode::constant;

  Fact infer(Facts inputs) const;
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;
  bool operator==(const Pad&) const = default;
};

// Gives a move a new innermost axis, unless its extent is 1.
void add_axis(Move& move, int64_t extent, int64_t from_stride, int64_t to_stride);

Value transpose(Value x, const Extents& axes);
Value slice(Value x, int axis, const Dim& start, const Dim& end);
Value expand(Value x, const Shape& shape);
// A tensor of the element type of `like`.
Value filled(Value like, double number, const Shape& shape);

}  // namespace sprat
