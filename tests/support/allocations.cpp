// Every form is replaced, so that none pairs with a sanitizer's.
#include "tests/support/allocations.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

// Relaxed, or the counting would order the threads, and hide their races from a sanitizer.
constexpr auto relaxed = std::memory_order_relaxed;
constexpr std::align_val_t usual{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

std::atomic<int64_t> asked = 0;
std::atomic<int64_t> live = 0;
std::atomic<int64_t> first_failing = 0;
std::atomic<int64_t> failing_count = 0;

void* try_take(size_t bytes, std::align_val_t alignment = usual) {
  const int64_t past_first = asked.fetch_add(1, relaxed) - first_failing.load(relaxed);
  if (past_first >= 0 && past_first < failing_count.load(relaxed)) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<size_t>(std::max(alignment, usual)), bytes) != 0) return nullptr;
  live.fetch_add(1, relaxed);
  return memory;
}

void* take(size_t bytes, std::align_val_t alignment = usual) {
  void* memory = try_take(bytes, alignment);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void give_back(void* memory) {
  if (memory != nullptr) live.fetch_sub(1, relaxed);
  std::free(memory);
}

using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;

}  // namespace

void* operator new(size_t bytes) { return take(bytes); }
void* operator new[](size_t bytes) { return take(bytes); }
void* operator new(size_t bytes, Alignment alignment) { return take(bytes, alignment); }
void* operator new[](size_t bytes, Alignment alignment) { return take(bytes, alignment); }
void* operator new(size_t bytes, NoThrow) noexcept { return try_take(bytes); }
void* operator new[](size_t bytes, NoThrow) noexcept { return try_take(bytes); }
void* operator new(size_t bytes, Alignment alignment, NoThrow) noexcept { return try_take(bytes, alignment); }
void* operator new[](size_t bytes, Alignment alignment, NoThrow) noexcept { return try_take(bytes, alignment); }

void operator delete(void* memory) noexcept { give_back(memory); }
void operator delete[](void* memory) noexcept { give_back(memory); }
void operator delete(void* memory, size_t) noexcept { give_back(memory); }
void operator delete[](void* memory, size_t) noexcept { give_back(memory); }
void operator delete(void* memory, Alignment) noexcept { give_back(memory); }
void operator delete[](void* memory, Alignment) noexcept { give_back(memory); }
void operator delete(void* memory, size_t, Alignment) noexcept { give_back(memory); }
void operator delete[](void* memory, size_t, Alignment) noexcept { give_back(memory); }
void operator delete(void* memory, NoThrow) noexcept { give_back(memory); }
void operator delete[](void* memory, NoThrow) noexcept { give_back(memory); }
void operator delete(void* memory, Alignment, NoThrow) noexcept { give_back(memory); }
void operator delete[](void* memory, Alignment, NoThrow) noexcept { give_back(memory); }

namespace sprat::test {

int64_t allocation_count() { return asked; }
int64_t live_allocations() { return live; }

FailingAllocations::FailingAllocations(int64_t spared, int64_t count) {
  first_failing = asked + spared;
  failing_count = count;
}

FailingAllocations::~FailingAllocations() { failing_count = 0; }

}  // namespace sprat::test
