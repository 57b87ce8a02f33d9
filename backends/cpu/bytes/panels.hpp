// A ByteProduct's weights, packed so that the processor's sums of them are exact.
#pragma once

#include "backends/cpu/bytes/weights.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/simd/byte_sums.hpp"

namespace sprat::cpu {

// A panel's words hold as much of each weight as is safe: with VNNI, what fits in a signed byte; without, what cannot
// take a run of products past 16 bits. The little that is left goes into extra rows.
struct BytePanels {
  PackedMatrices matrices;        // Their depth counts words.
  std::vector<BytePanel> panels;  // [groups][panels of a matrix]
};

// Each of the `segments` holds an equal share of the taps, and each tap whole words.
BytePanels pack_bytes(Device& device, const ByteWeights& weights, int64_t groups, int64_t taps, int64_t segments);

}  // namespace sprat::cpu
