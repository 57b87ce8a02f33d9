// The leaves that convert between f16 and f32.
#pragma once

#include <cstddef>

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

using Converter = void (*)(const std::byte* from, std::byte* to, int64_t count);

struct HalfLeaves {
  Converter widen;
  Converter narrow;
};

const HalfLeaves& half_leaves(Isa isa);

}  // namespace sprat::cpu
