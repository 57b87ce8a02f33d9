// Lets AddressSanitizer see inside the arena, which to it is otherwise one valid allocation.
#pragma once

#include <absl/base/config.h>

#include "backends/queue.hpp"

namespace sprat::cpu {

// Stands in for a schedule's arena and scratch. Each tensor is followed by a gap, and exists only while it is alive.
class PoisonedArena {
 public:
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  static constexpr bool is_wanted = true;
#else
  static constexpr bool is_wanted = false;
#endif

  // The schedule must outlive it.
  PoisonedArena(const Schedule& schedule, size_t scratch_bytes, int threads);

  // Points the schedule's buffers here, and poisons all that this task may not touch. Tasks come in order, from 0.
  Workspace workspace_for(size_t task, Executor& executor);

 private:
  using Memory = std::unique_ptr<std::byte, void (*)(void*)>;

  const Schedule& schedule_;
  size_t scratch_pitch_;
  int threads_;
  Memory arena_;
  Memory scratch_;
};

}  // namespace sprat::cpu
