// Fractional pooling: images are cut at random into cells of nearly equal sizes. A *sequence* lists where one axis is
// cut, from 0 to its size.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// ([H, W], [seed, seed2]) gives the sequence of the rows or of the columns.
struct PoolingSequence {
  static constexpr std::string_view name = "PoolingSequence";
  static constexpr InputSet shaping{0b01};
  int axis = 0;
  std::vector<float> ratios;  // Of both axes, since the columns' random words follow the rows'.
  bool pseudo_random = false;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const PoolingSequence&) const = default;
};

// (X, the rows' sequence, the columns' sequence)
struct FractionalPool {
  enum class Mode : uint8_t { max, avg };

  static constexpr std::string_view name = "FractionalPool";
  Mode mode = Mode::max;
  bool overlapping = false;  // A cell also holds the first row and column of the next ones.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const FractionalPool&) const = default;
};

// (dY, the rows' sequence, the columns' sequence, the shape of X[, X]) gives dX.
struct FractionalPoolGrad {
  static constexpr std::string_view name = "FractionalPoolGrad";
  static constexpr InputSet shaping{0b1000};
  FractionalPool::Mode mode = FractionalPool::Mode::max;
  bool overlapping = false;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const FractionalPoolGrad&) const = default;
};

// Throws unless the sequence rises strictly from 0 to `size`.
void check_sequence(std::span<const int64_t> sequence, int64_t size);

}  // namespace sprat
