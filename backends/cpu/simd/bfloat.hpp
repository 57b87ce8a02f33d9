// The leaves of products in bf16, which all need AVX512-BF16. In them, a float is a pair of bf16: two steps of the
// depth.
#pragma once

#include "backends/cpu/simd/gemm.hpp"

namespace sprat::cpu {

struct BfloatLeaves {
  static constexpr int64_t row_slack = 16;

  // Joins each row's segments. It pads an odd row with zero, and may write `row_slack` floats past its end.
  void (*round_rows)(const RowTable& rows, float* pairs, int64_t pitch);
  // `count` is a multiple of the lanes.
  void (*pair_rows)(const float* even, const float* odd, float* pairs, int64_t count);
};

const BfloatLeaves& bfloat_leaves();

// The same tiles as those of f32, for operands that are both pairs.
const GemmLeaves& bfloat_gemm_leaves();

}  // namespace sprat::cpu
