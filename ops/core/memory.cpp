// Allocation on the heap and on huge pages, and the pages of mapped files.
#include "ops/core/memory.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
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

// The deleter of a mapping, through which each pointer into it finds these counts.
struct FilePages {
  void operator()(std::byte* /*start*/) const { munmap(start, size); }

  void* start;
  size_t size;
  size_t copied = 0;
  size_t copied_at_eviction = 0;
};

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

std::shared_ptr<std::byte> map_pages(int descriptor, size_t size) {
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), FilePages{start, size}};
}

// An eviction interrupts every other thread, so pages stay while they fit in the room of the copies yet to be made.
void count_copied(const std::shared_ptr<std::byte>& part, size_t bytes, size_t tensor_bytes) {
  constexpr size_t least_kept = size_t{4} << 20;
  constexpr size_t most_kept = size_t{16} << 20;  // The next tensor may take all that room at once.
  auto* pages = std::get_deleter<FilePages>(part);
  if (pages == nullptr) return;
  const size_t copied = std::atomic_ref(pages->copied) += bytes;
  const size_t room = pages->size - std::min(pages->size, copied + tensor_bytes);
  const std::atomic_ref at_eviction(pages->copied_at_eviction);
  size_t before = at_eviction;
  if (copied >= before + std::clamp(room, least_kept, most_kept) &&
      at_eviction.compare_exchange_strong(before, copied)) {
    madvise(pages->start, pages->size, MADV_DONTNEED);
  }
}

}  // namespace sprat
