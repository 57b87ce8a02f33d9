// Turns float weights into integers and scales.
#pragma once

#include "runtime/quantizer/layers.hpp"

namespace sprat::quantizer {

// A weight is about its code times the scale of its row.
struct RowCodes {
  Tensor codes;   // int8 [rows, depth]
  Tensor scales;  // [rows]

  Tensor transposed_codes() const;
};

// `least_scales` is empty, or has one for each row.
RowCodes round_rows(const Matrix& matrix, int bits, std::span<const float> least_scales = {});

// As MatMulNBits takes them. A weight is about its code less the zero of its block, times the scale of that.
struct BlockCodes {
  Tensor codes;   // uint8 [rows, blocks, block size / 2]
  Tensor scales;  // [rows, blocks]
  Tensor zeros;   // uint8 [rows, blocks / 2, rounded up]
};

BlockCodes round_blocks(const Matrix& matrix, int64_t block_size);

}  // namespace sprat::quantizer
