// Allocation on the heap and on huge pages.
#include "ops/core/memory.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "ops/core/budget.hpp"
#include "ops/core/error.hpp"

namespace sprat {
namespace {

constexpr std::align_val_t alignment{64};

size_t page_size() { return sysconf(_SC_PAGESIZE); }

std::shared_ptr<std::byte> allocate_on_heap(size_t bytes) {
  void* memory = operator new(bytes, alignment, std::nothrow);
  if (!memory) return nullptr;
  return {static_cast<std::byte*>(memory), [](std::byte* spent) { operator delete(spent, alignment); }};
}

// Maps one huge page more than needed, to start on the boundary of one. What is never touched costs nothing.
std::shared_ptr<std::byte> allocate_on_huge_pages(size_t bytes) {
  const size_t length = bytes + huge_page;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  void* start = mapping;
  size_t space = length;
  std::align(huge_page, bytes, start, space);
  madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [mapping, length](std::byte*) { munmap(mapping, length); }};
}

std::shared_ptr<std::byte> allocate_uncounted(size_t bytes) {
  static const size_t physical_memory = sysconf(_SC_PHYS_PAGES) * page_size();
  if (bytes > physical_memory) {
    fail(ErrorCode::too_large, "{} bytes of memory are needed, but this machine has {}", bytes, physical_memory);
  }
  const size_t padded = bytes + readable_past_end;
  std::shared_ptr<std::byte> memory = bytes < huge_page ? allocate_on_heap(padded) : allocate_on_huge_pages(padded);
  if (!memory) fail(ErrorCode::too_large, "out of memory: {} bytes cannot be allocated", bytes);
  if (bytes < huge_page) ASAN_POISON_MEMORY_REGION(memory.get() + bytes, readable_past_end);
  return memory;
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t bytes) {
  if (!Budget::is_counting()) return allocate_uncounted(bytes);
  constexpr size_t least_cost = 256;  // Of the smallest piece, with its bookkeeping.
  struct Counted {
    Budget::Claim claim;
    std::shared_ptr<std::byte> memory;
  };
  const auto counted = std::make_shared<Counted>();
  counted->claim.add(std::max(bytes, least_cost));
  counted->memory = allocate_uncounted(bytes);
  return {counted, counted->memory.get()};
}

void evict_pages(std::span<std::byte> mapped) {
  void* first = mapped.data();
  size_t space = mapped.size();
  if (std::align(page_size(), page_size(), first, space)) madvise(first, space - space % page_size(), MADV_DONTNEED);
}

}  // namespace sprat
