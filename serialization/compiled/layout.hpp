// Where things lie in a .sprat file: the header, the index, and from the next page on the bulk.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace sprat::compiled {

// Its first byte is no ASCII and its last two end a line, so that a transfer as text shows.
constexpr std::string_view magic = "\x89SPRAT\r\n";

constexpr size_t page_bytes = 4096;
constexpr size_t tensor_alignment = 64;
// Zeros at the end of the bulk, since a kernel may load a whole vector at the end of a tensor.
constexpr size_t tail_bytes = 64;

struct Header {
  char magic[8];
  uint64_t checksum;  // Of the rest of the header, and the index.
  uint32_t format;
  uint32_t index_bytes;
  uint64_t file_bytes;
  uint64_t weights_checksum;  // Of all that follows the index.

  size_t index_end() const { return sizeof(Header) + index_bytes; }
};
static_assert(sizeof(Header) == 40);

constexpr size_t aligned(size_t offset, size_t alignment) { return (offset + alignment - 1) / alignment * alignment; }

std::string_view bytes_of(const auto& span) { return {reinterpret_cast<const char*>(span.data()), span.size_bytes()}; }

// Of the pieces, as if they were one.
uint64_t checksum_of(std::span<const std::string_view> pieces);
// What `header.checksum` must be.
uint64_t checksum_of(const Header& header, std::string_view index);

// Throws unless all that the index refers to lies inside it, and it nests no deeper than the limit.
void verify_index(std::string_view index);

}  // namespace sprat::compiled
