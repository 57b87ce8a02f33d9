#include "backends/cpu/poison.hpp"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstdlib>

namespace sprat::cpu {
namespace {

// Doubling every offset keeps the plan as it is, but for a gap as large as each tensor behind it.
constexpr size_t spread = 2;

// Not from `allocate`: a memory limit should refuse the same runs as in other builds.
std::unique_ptr<std::byte, void (*)(void*)> uncounted(size_t bytes) {
  void* memory = std::aligned_alloc(64, bytes + 64);
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(memory), std::free};
}

// What is read before it is written is then NaN.
void spoil(std::byte* data, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  std::fill_n(data, bytes, std::byte{0xFF});
}

}  // namespace

PoisonedArena::PoisonedArena(const Schedule& schedule, size_t scratch_bytes, int threads)
    : schedule_(schedule),
      scratch_pitch_(spread * round_up(static_cast<int64_t>(scratch_bytes), 64)),
      threads_(threads),
      arena_(uncounted(spread * schedule.arena_bytes)),
      scratch_(uncounted(scratch_pitch_ * threads)) {}

Workspace PoisonedArena::workspace_for(size_t task, Executor& executor) {
  if (task == 0) spoil(arena_.get(), spread * schedule_.arena_bytes);
  ASAN_POISON_MEMORY_REGION(arena_.get(), spread * schedule_.arena_bytes + 64);
  const int step = schedule_.steps[task];
  for (const auto& [buffer, offset, bytes, steps] : schedule_.arena) {
    buffer->data = arena_.get() + spread * offset;
    if (steps.begin <= step && step < steps.end) ASAN_UNPOISON_MEMORY_REGION(buffer->data, bytes);
  }
  ASAN_POISON_MEMORY_REGION(scratch_.get(), scratch_pitch_ * threads_ + 64);
  for (int thread = 0; thread < threads_; ++thread) {
    spoil(scratch_.get() + thread * scratch_pitch_, schedule_.tasks[task].scratch_bytes);
  }
  return {executor, scratch_.get(), scratch_pitch_};
}

}  // namespace sprat::cpu
