// The leaf that transposes a matrix of four-byte elements.
#pragma once

#include <cstddef>

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

// `rows` and `columns` are the target's. Pitches count bytes, and neither side need be aligned.
struct Transposition {
  const std::byte* from;
  int64_t from_pitch;
  std::byte* to;
  int64_t to_pitch;
  int64_t rows;
  int64_t columns;
};

struct TransposeLeaf {
  int64_t least_side;
  void (*transpose)(const Transposition&);
};

const TransposeLeaf& transpose_leaf(Isa isa);

}  // namespace sprat::cpu
