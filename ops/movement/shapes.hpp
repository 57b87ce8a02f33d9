// Operators that change or report extents, and leave elements as they are.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (data, target). In the target, -1 takes what is left, and 0 copies the input's size unless `allow_zero`.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  static constexpr InputSet shaping = InputSet::from(1);
  static constexpr bool reshapes = true;
  bool allow_zero = false;

  std::optional<Fact> infer(Facts inputs) const;
  bool operator==(const Reshape&) const = default;
};

// (data[, axes]). Without axes, it drops every axis of size 1.
struct Squeeze {
  static constexpr std::string_view name = "Squeeze";
  static constexpr InputSet shaping = InputSet::from(1);
  static constexpr bool reshapes = true;

  std::optional<Fact> infer(Facts inputs) const;
  bool operator==(const Squeeze&) const = default;
};

// (data, axes)
struct Unsqueeze {
  static constexpr std::string_view name = "Unsqueeze";
  static constexpr InputSet shaping = InputSet::from(1);
  static constexpr bool reshapes = true;

  std::optional<Fact> infer(Facts inputs) const;
  bool operator==(const Unsqueeze&) const = default;
};

// An integer or bool tensor computed from the sizes of the inputs. Shape, and all arithmetic on it, becomes this.
struct Sizes {
  // Input i gives `sources[i].symbol` the size of its axis `sources[i].axis`.
  struct Source {
    Dim symbol;
    int axis = 0;
    bool operator==(const Source&) const = default;
  };

  static constexpr std::string_view name = "Sizes";
  static constexpr bool any_element = true;
  static constexpr InputSet measured = InputSet::from(0);
  Element element = Element::i64;
  Extents extents;
  std::vector<Dim> values;
  std::vector<Source> sources;

  // Given concrete sizes, the fact is a constant.
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Sizes&) const = default;
};

// (start, limit, delta)
struct Range {
  static constexpr std::string_view name = "Range";
  static constexpr InputSet shaping = InputSet::from(0);

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Range&) const = default;
};

// `x` itself if it has that shape. A 0 in the target is a size.
Value reshape(Value x, const Shape& target);
// `x` as a matrix: the axes before `axis` make its rows.
Value flatten(Value x, int axis);
// One value for each channel of `x`, as [channels, 1, ...], so that they broadcast against it.
Value per_channel(Value values, Value x, std::string_view what);
// A vector as a tensor of this rank, all of whose other axes have size 1.
Value along(Value vector, int axis, int rank);
// The int64 vector 0, 1, ..., count - 1.
Value count_up(Emitter& emitter, const Dim& count);
// The same, for a count that is the one element of an int64 tensor.
Value count_up_to(Value count);

}  // namespace sprat
