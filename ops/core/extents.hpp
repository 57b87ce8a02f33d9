// Concrete sizes, and where the elements of a tensor of those sizes lie in memory.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <string>

#include "ops/core/error.hpp"

namespace sprat {

constexpr int max_rank = 32;

// One integer an axis: sizes, strides, an index or a permutation.
struct Extents : absl::InlinedVector<int64_t, 6> {
  using InlinedVector::InlinedVector;
  int rank() const { return static_cast<int>(size()); }
};

// The product of the sizes. Throws if one is negative or the product overflows.
int64_t count_of(const Extents& extents);

// 0, 1, ..., rank - 1.
Extents all_axes(int rank);

// Makes a negative axis count from the end. Throws if it is out of range.
int axis_in(int64_t axis, int rank);

// Steps `index` through `extents` in row-major order; false once it has wrapped around to zeros.
bool advance(Extents& index, const Extents& extents);

std::string to_string(const Extents& extents);  // "[1, 3, 224, 224]"

// The element at `index` lies at `offset + dot(index, strides)`, counted in elements.
struct Strided {
  Extents extents;
  Extents strides;
  int64_t offset = 0;

  static Strided dense(const Extents& extents);
  // `order` lists the axes from the outermost in memory to the innermost.
  static Strided dense(const Extents& extents, const Extents& order);

  int rank() const { return extents.rank(); }
  int64_t count() const { return count_of(extents); }
  int64_t at(const Extents& index) const;

  // Whether the strides are those of `dense`. Axes of size 1 may have any stride.
  bool is_dense() const;
  bool is_dense(const Extents& order) const;

  // Axis `i` of the result is axis `axes[i]` of this.
  Strided permuted(const Extents& axes) const;
  Strided sliced(int axis, int64_t start, int64_t count, int64_t step = 1) const;
  // By NumPy's rule; repeated axes get stride 0.
  Strided broadcast_to(const Extents& target) const;
  // The same elements in row-major order under other extents, if strides can express that.
  std::optional<Strided> reshaped(const Extents& target) const;

  bool operator==(const Strided&) const = default;
};

}  // namespace sprat

template <>
struct std::formatter<sprat::Extents> : sprat::FormatByToString {};
