// Packs buffers into one arena, so that those alive at the same time never overlap.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace sprat {

// Alive from step `first` to step `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  int first = 0;
  int last = 0;

  bool operator==(const Lifetime&) const = default;
};

struct MemoryPlan {
  std::vector<Lifetime> buffers;
  std::vector<size_t> offsets;  // Multiples of 64.
  size_t arena_bytes = 0;
  size_t live_bytes = 0;  // The most that is alive at once: no arena can be smaller.
};

MemoryPlan plan_memory(std::span<const Lifetime> buffers);

}  // namespace sprat
