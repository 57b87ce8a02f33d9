// Products whose operands are rounded to bf16. Sums, and all values between steps, stay f32.
//
// One instruction multiplies a pair of bf16 by another and adds both products. So with each pair seen as a float, this
// is an ordinary product of half the depth, on leaves that differ in that instruction alone.
#pragma once

#include "backends/cpu/multiply.hpp"

namespace sprat::cpu {

// Whether the user allows it, and nothing needs the result to be exact.
inline bool may_use_bfloat(const Device& device, const Problem& problem) {
  return device.precision == Element::bf16 && !problem.plain_arithmetic;
}

// In a shallower product, rounding the rows costs more than it saves.
constexpr int64_t least_bfloat_depth = 16;

// `Panels::fill` for one panel. If the first row is odd, the one before must be filled already.
void fill_bfloats(const Panels& panels, int64_t index, Interval rows, const std::byte* source, int64_t row_stride,
                  int64_t column_stride);

// In floats, of rows that are rounded for these weights.
int64_t rounded_pitch(const Panels& right);

size_t bfloat_scratch_bytes(const Panels& right, int64_t rows);
void multiply_bfloats(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                      std::byte* scratch);

}  // namespace sprat::cpu
