// The leaves of elementwise arithmetic: one function over a block of rows and columns.
#pragma once

#include "backends/cpu/cpu.hpp"
#include "ops/pointwise/pointwise.hpp"

namespace sprat::cpu {

struct Operand {
  const float* data = nullptr;
  int64_t pitch = 0;
  bool splat = false;  // One value serves a whole row.

  Operand at(int64_t row, int64_t column) const { return {data + row * pitch + (splat ? 0 : column), pitch, splat}; }
};

// The target may be an operand.
struct PointwiseBlock {
  Operand a;
  Operand b;
  float* target;
  int64_t pitch;
  int64_t rows;
  int64_t columns;
  float alpha;
  float beta;
};

using PointwiseLeaf = void (*)(const PointwiseBlock&);

// For each function that a Program admits.
PointwiseLeaf pointwise_leaf(Isa isa, Function function);

}  // namespace sprat::cpu
