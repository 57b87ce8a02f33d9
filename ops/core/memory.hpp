// Where the memory of tensors comes from.
#pragma once

#include <cstddef>
#include <memory>

namespace sprat {

constexpr size_t huge_page = size_t{2} << 20;

// A margin after each allocation. No kernel may count on it: AddressSanitizer takes a read there as a fault.
constexpr size_t readable_past_end = 64;

// Uninitialized memory, aligned to 64 bytes, and on huge pages if large. A request beyond the machine's memory throws.
std::shared_ptr<std::byte> allocate(size_t bytes);

// Keeps nothing alive.
inline std::shared_ptr<std::byte> unowned(const void* memory) {
  return {std::shared_ptr<void>(), static_cast<std::byte*>(const_cast<void*>(memory))};
}

// A file's pages, to be read. Null, with the reason in errno, if they cannot be mapped.
std::shared_ptr<std::byte> map_pages(int descriptor, size_t size);

// Says that `bytes` more of the mapping that `part` lies in have been copied, for a tensor of `tensor_bytes`. Now and
// then its pages are given back, so that a file and its copy are never both in memory. They return if they are read.
void count_copied(const std::shared_ptr<std::byte>& part, size_t bytes, size_t tensor_bytes);

}  // namespace sprat
