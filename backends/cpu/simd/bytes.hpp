// The leaves that turn floats and sums into bytes, and bytes into floats or other bytes.
#pragma once

#include "backends/cpu/simd/gemm.hpp"
#include "backends/cpu/simd/halves.hpp"
#include "ops/quantized/bytes.hpp"

namespace sprat::cpu {

// [rows][as many vectors as hold the columns]
struct SumBlock {
  const int32_t* sums;
  int64_t rows;
  int64_t columns;
};

// Where a block's bytes go, and how a ByteProduct makes them.
struct ByteFinish {
  uint8_t* target;
  int64_t pitch;
  const float* biases;
  const float* scales;
  Levels levels;
  const ByteProduct::Residual* residual;  // May be null.
  const uint8_t* addend;                  // May be the target.
  int64_t addend_pitch;
};

struct ByteLeaves {
  // By the block's vectors, less 1.
  std::array<void (*)(const SumBlock&, const ByteFinish&), GemmLeaves::max_panel_vectors> sums_to_bytes;
  std::array<void (*)(const SumBlock&, const Finish&), GemmLeaves::max_panel_vectors> sums_to_floats;

  // Casts from float32.
  Converter to_unsigned;
  Converter to_signed;
  void (*quantize)(const float* from, uint8_t* to, int64_t count, float scale, uint8_t zero);
  void (*dequantize)(const uint8_t* from, float* to, int64_t count, float scale, uint8_t zero);
  void (*recode)(const uint8_t* from, uint8_t* to, int64_t count, const uint8_t* table);
  decltype(recode) recode_with_vbmi;  // Null but for AVX-512.
  // For each row, the largest of its segments, byte by byte. The table's depth counts bytes.
  void (*largest)(const RowTable& from, uint8_t* to, int64_t pitch);
};

const ByteLeaves& byte_leaves(Isa isa);

}  // namespace sprat::cpu
