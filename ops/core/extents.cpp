// Arithmetic on extents and strides.
#include "ops/core/extents.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <numeric>
#include <ranges>

namespace sprat {

int64_t count_of(const Extents& extents) {
  // Zeros are left out of the check, so that the strides of an empty tensor cannot overflow either.
  int64_t product = 1;
  bool is_empty = false;
  for (const int64_t size : extents) {
    require(size >= 0, "the shape {} has a negative size", extents);
    is_empty |= size == 0;
    if (size != 0 && __builtin_mul_overflow(product, size, &product)) {
      fail(ErrorCode::too_large, "the shape {} is too large: the product of its sizes overflows 64 bits", extents);
    }
  }
  // No memory bounds the other sizes of an empty tensor, but loops and tables still run over them.
  constexpr int64_t most_if_empty = int64_t{1} << 32;
  if (is_empty && product > most_if_empty) {
    fail(ErrorCode::too_large, "the shape {} is too large: the product of its other sizes is over 2^32", extents);
  }
  return is_empty ? 0 : product;
}

Extents all_axes(int rank) {
  Extents axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

int axis_in(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

bool advance(Extents& index, const Extents& extents) {
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    if (++index[axis] < extents[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::string to_string(const Extents& extents) { return text("[{}]", absl::StrJoin(extents, ", ")); }

Strided Strided::dense(const Extents& extents) { return dense(extents, all_axes(extents.rank())); }

Strided Strided::dense(const Extents& extents, const Extents& order) {
  Strided result{extents, Extents(extents.size())};
  uint64_t stride = 1;  // Unsigned, since extents too large for any tensor are refused only later.
  for (const int64_t axis : std::views::reverse(order)) {
    result.strides[axis] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(extents[axis], 1);
  }
  return result;
}

int64_t Strided::at(const Extents& index) const {
  return std::inner_product(strides.begin(), strides.end(), index.begin(), offset);
}

bool Strided::is_dense() const { return is_dense(all_axes(rank())); }

bool Strided::is_dense(const Extents& order) const {
  const Strided wanted = dense(extents, order);
  for (int axis = 0; axis < rank(); ++axis) {
    if (extents[axis] > 1 && strides[axis] != wanted.strides[axis]) return count() == 0;
  }
  return true;
}

Strided Strided::permuted(const Extents& axes) const {
  Strided result{.offset = offset};
  for (const int64_t axis : axes) {
    result.extents.push_back(extents[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Strided Strided::sliced(int axis, int64_t start, int64_t count, int64_t step) const {
  Strided result = *this;
  result.extents[axis] = count;
  // A start or step that is never used may be large enough to overflow.
  if (count > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  return result;
}

Strided Strided::broadcast_to(const Extents& target) const {
  const int added = target.rank() - rank();
  require(added >= 0, "the shape {} does not broadcast to {}", extents, target);
  Strided result{target, Extents(target.size(), 0), offset};
  for (int axis = 0; axis < rank(); ++axis) {
    const bool is_kept = extents[axis] == target[added + axis];
    require(is_kept || extents[axis] == 1, "the shape {} does not broadcast to {}", extents, target);
    if (is_kept) result.strides[added + axis] = strides[axis];
  }
  return result;
}

std::optional<Strided> Strided::reshaped(const Extents& target) const {
  require(count_of(target) == count(), "the shape {} cannot be reshaped to {}", extents, target);
  Strided result = dense(target);
  result.offset = offset;
  if (count() == 0) return result;

  // From the innermost axis out, each target axis is cut from a run of elements that lie one stride apart.
  int next = rank() - 1;
  int64_t run = 1;
  int64_t stride = 1;
  for (int axis = target.rank() - 1; axis >= 0; --axis) {
    for (; run % target[axis] != 0; --next) {
      if (extents[next] == 1) continue;
      if (run == 1) stride = strides[next];
      if (strides[next] != stride * run) return std::nullopt;
      run *= extents[next];
    }
    result.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return result;
}

}  // namespace sprat
