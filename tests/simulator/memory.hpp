// The simulated device's memory. It starts as NaN, and the host crashes if it touches any that is not pinned.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "backends/cuda/module/table.hpp"

namespace sprat::simulator {

// A float of any width that is made of these is NaN.
inline constexpr std::byte nan_byte{0xFF};

inline std::span<std::byte> bytes_of(const cuda::module::Range& range) {
  return {static_cast<std::byte*>(range.start), range.bytes};
}

inline bool contains(std::span<const std::byte> whole, const void* part, size_t bytes) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(part) - reinterpret_cast<uintptr_t>(whole.data());
  return offset <= whole.size() && bytes <= whole.size() - offset;
}

// A mapping, which nothing may touch at first.
class Pages {
 public:
  explicit Pages(size_t bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::span<std::byte> bytes() const { return bytes_; }
  void set_open(bool open);
  bool is_open() const { return open_; }

 private:
  std::span<std::byte> bytes_;
  bool open_ = false;
};

class Memory {
 public:
  static constexpr size_t capacity = size_t{80} << 30;

  // Of the memory that is not pinned.
  size_t limit = capacity;

  void* allocate(size_t bytes, bool pinned, bool filled);
  void release(void* start);
  bool is_on_device(const void* address);

  // Both throw a fault unless the range lies in one allocation.
  void check(const cuda::module::Range& range) { holder(range); }
  // Lets the device's work at the range, until `close_all`.
  void open(const cuda::module::Range& range);
  void close_all();

 private:
  struct Allocation {
    Allocation(size_t bytes, bool pinned) : pages(bytes), pinned(pinned) {}

    Pages pages;
    bool pinned;
  };

  Allocation* find(const void* address, size_t bytes);
  Allocation& holder(const cuda::module::Range& range);

  std::map<const void*, std::unique_ptr<Allocation>> allocations_;
  std::vector<Pages*> opened_;
  size_t used_ = 0;
};

}  // namespace sprat::simulator
