#include "tests/simulator/memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "backends/cuda/module/failure.hpp"

namespace sprat::simulator {

using cuda::module::Range;
using cuda::module::Status;

Pages::Pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  bytes_ = {static_cast<std::byte*>(start), bytes};
}

Pages::~Pages() { munmap(bytes_.data(), bytes_.size()); }

void Pages::set_open(bool open) {
  mprotect(bytes_.data(), bytes_.size(), open ? PROT_READ | PROT_WRITE : PROT_NONE);
  open_ = open;
}

void* Memory::allocate(size_t bytes, bool pinned, bool filled) {
  if (!pinned && (bytes > limit || used_ > limit - bytes)) {
    fail(Status::no_memory, "out of memory: {} bytes are asked for, and {} of {} are in use", bytes, used_, limit);
  }
  auto allocation = std::make_unique<Allocation>(std::max<size_t>(bytes, 1), pinned);
  const std::span<std::byte> memory = allocation->pages.bytes();
  allocation->pages.set_open(true);
  if (filled) std::ranges::fill(memory, nan_byte);
  allocation->pages.set_open(pinned);
  allocations_.emplace(memory.data(), std::move(allocation));
  if (!pinned) used_ += memory.size();
  return memory.data();
}

void Memory::release(void* start) {
  const auto released = allocations_.extract(start);
  if (!released.mapped()->pinned) used_ -= released.mapped()->pages.bytes().size();
}

bool Memory::is_on_device(const void* address) {
  const Allocation* allocation = find(address, 1);
  return allocation && !allocation->pinned;
}

void Memory::open(const Range& range) {
  Pages& pages = holder(range).pages;
  if (pages.is_open()) return;
  opened_.push_back(&pages);
  pages.set_open(true);
}

void Memory::close_all() {
  for (Pages* pages : opened_) pages->set_open(false);
  opened_.clear();
}

Memory::Allocation* Memory::find(const void* address, size_t bytes) {
  const auto next = allocations_.upper_bound(address);
  if (next == allocations_.begin()) return nullptr;
  Allocation& allocation = *std::prev(next)->second;
  return contains(allocation.pages.bytes(), address, bytes) ? &allocation : nullptr;
}

Memory::Allocation& Memory::holder(const Range& range) {
  Allocation* allocation = find(range.start, range.bytes);
  if (!allocation) {
    fail(Status::fault, "the {} bytes at {} are not all in one allocation, of the device or pinned", range.bytes,
         range.start);
  }
  return *allocation;
}

}  // namespace sprat::simulator
