// The layout pass. Images lie channels last unless it rewrites their region onto blocked ones
// (ops/windows/blocked.hpp).
#pragma once

#include "graph/graph.hpp"
#include "graph/journal.hpp"

namespace sprat {

// A region is a connected set of convolutions, pools and Resizes, with the arithmetic, Concats, Slices and reductions
// that read them. With `lanes`, every region gets blocks of that size. Without, a region gets the blocks in which its
// images arrive or leave, if that is cheaper than converting them. Follows `optimize`, and is for the CPU only.
void block_images(Graph& graph, std::optional<int64_t> lanes, Journal& journal);

}  // namespace sprat
