// Where the memory of tensors comes from.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace sprat {

constexpr size_t huge_page = size_t{2} << 20;

// A margin after each allocation. No kernel may count on it: AddressSanitizer takes a read there as a fault.
constexpr size_t readable_past_end = 64;

// Uninitialized memory, aligned to 64 bytes, and on huge pages if large. A request beyond the machine's memory throws.
std::shared_ptr<std::byte> allocate(size_t bytes);

// Gives back the whole pages inside part of a mapped file. They return if they are read again.
void evict_pages(std::span<std::byte> mapped);

}  // namespace sprat
