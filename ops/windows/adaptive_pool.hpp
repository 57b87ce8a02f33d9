// A pool whose window follows from the sizes of its input and its output.
#pragma once

#include "ops/windows/pool.hpp"

namespace sprat {

// (X, the output's spatial sizes). It is lowered to a Pool if all those sizes are known.
struct AdaptivePool {
  static constexpr std::string_view name = "AdaptivePool";
  static constexpr InputSet shaping = InputSet::from(1);
  Pool::Kind mode = Pool::Kind::max;

  // The same operator, for these spatial sizes.
  Pool between_sizes(const Extents& input, const Extents& output) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const AdaptivePool&) const = default;
};

}  // namespace sprat
