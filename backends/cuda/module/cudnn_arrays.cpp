// Spells arrays as cuDNN expects them.
#include "backends/cuda/module/cudnn_arrays.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {
namespace {

// From the innermost axis out.
using Order = std::array<int, 4>;
constexpr Order row_major{3, 2, 1, 0};
constexpr Order channels_last{1, 3, 2, 0};

// No engine asks for a larger alignment.
constexpr int64_t widest_access = 16;

// cuDNN tells a layout by all four strides, so axes of size 1 get those of a packed array.
void tidy(Array& array, const Order& order) {
  int64_t packed = 1;
  for (const int axis : order) {
    if (array.sizes[axis] == 1) array.strides[axis] = packed;
    packed = std::max(packed, array.strides[axis] * array.sizes[axis]);
  }
  array.alignment = std::min(array.alignment, widest_access);
}

void shrink_broadcasts(Array& array, int axes) {
  for (int axis = 0; axis < axes; ++axis) {
    if (array.strides[axis] == 0) array.sizes[axis] = 1;
  }
}

void stretch(Array& array, int axis, int64_t size) {
  if (array.sizes[axis] == size) return;
  refuse_unless(array.sizes[axis] == 1, "an axis of size {} cannot be broadcast to {}", array.sizes[axis], size);
  array.sizes[axis] = size;
  array.strides[axis] = 0;
}

bool is_planar(const Array& array) { return array.sizes[1] > 1 && array.strides[1] != 1; }

Order spell_convolution(Operation& operation) {
  const Array& input = operation.kind == Operation::Kind::input_gradient ? operation.y : operation.x;
  const Array& filters = operation.kind == Operation::Kind::weight_gradient ? operation.y : operation.w;
  refuse_unless(input.sizes[1] == operation.groups * filters.sizes[1], "{} groups of {} channels do not make {}",
                operation.groups, filters.sizes[1], input.sizes[1]);
  // Its fused engines accept any alignment when they are planned.
  for (const Array* array : {&operation.x, &operation.w, &operation.addend, &operation.bias, &operation.y}) {
    refuse_unless(!exists(*array) || array->alignment >= widest_access,
                  "cuDNN's convolution needs arrays that are aligned to 16 bytes");
  }
  shrink_broadcasts(operation.addend, 4);
  shrink_broadcasts(operation.bias, 4);
  return is_planar(operation.x) || is_planar(operation.y) ? row_major : channels_last;
}

bool has_aligned_rows(const Array& array) {
  int64_t alignment = array.alignment;
  for (int axis = 0; axis < 3; ++axis) {
    if (array.sizes[axis] > 1) alignment = std::gcd(alignment, array.strides[axis] * size_of(array.element));
  }
  return alignment >= widest_access;
}

Order spell_attention(Operation& operation) {
  refuse_unless(is_narrow_float(operation.x.element), "cuDNN's attention would round {} to TF32", operation.x.element);
  // Its kernels find the largest score of a row before they scale it.
  refuse_unless(operation.scale > 0, "cuDNN's attention needs a positive scale, not {}", operation.scale);
  for (const Array* array : {&operation.x, &operation.w, &operation.v, &operation.y}) {
    refuse_unless(array->element == operation.x.element && has_aligned_rows(*array),
                  "cuDNN's attention needs arrays of one type, with rows that are aligned to 16 bytes");
  }
  if (exists(operation.addend)) {
    refuse_unless(operation.addend.element == operation.x.element, "cuDNN's mask must be {}", operation.x.element);
    // A mask may have one batch or head, but needs a row for each query and a column for each key.
    shrink_broadcasts(operation.addend, 2);
    stretch(operation.addend, 2, operation.x.sizes[2]);
    stretch(operation.addend, 3, operation.w.sizes[2]);
  }
  return row_major;
}

}  // namespace

Operation spelled_for_cudnn(Operation operation) {
  const bool is_attention = operation.kind == Operation::Kind::attention;
  const Order order = is_attention ? spell_attention(operation) : spell_convolution(operation);
  for (Array* array : {&operation.x, &operation.w, &operation.v, &operation.addend, &operation.bias, &operation.y}) {
    tidy(*array, order);
  }
  return operation;
}

}  // namespace sprat::cuda::module
