// The checksums of a .sprat file, and the verifier of its index.
#include "serialization/compiled/layout.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "ops/core/error.hpp"
#include "ops/core/memory.hpp"
#include "serialization/compiled/index_generated.h"

namespace sprat::compiled {
namespace {

// Of tables. A body takes two levels, and the deepest that an import allows has room for the deepest size.
constexpr int max_depth = 640;

static_assert(tail_bytes >= readable_past_end);

}  // namespace

uint64_t checksum_of(std::span<const std::string_view> pieces) {
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  for (const std::string_view piece : pieces) XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

uint64_t checksum_of(const Header& header, std::string_view index) {
  return checksum_of(std::array{bytes_of(std::span(&header, 1)).substr(offsetof(Header, format)), index});
}

void verify_index(std::string_view index) {
  flatbuffers::Verifier::Options options;
  options.max_depth = max_depth;
  // More visits than there is room for tables means that tables are shared, which could multiply without end.
  options.max_tables = index.size() / sizeof(flatbuffers::uoffset_t);
  require(index.size() < options.max_size, "the index has {} bytes, but must have under 2 GB", index.size());
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(index.data()), index.size(), options);
  require(schema::VerifyIndexBuffer(verifier), "the file is damaged: its index is malformed, or nests over {} deep",
          max_depth);
}

}  // namespace sprat::compiled
