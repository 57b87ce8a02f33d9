// The first stage of a two-stage detector: anchors, and the boxes that a network proposes from them.
#pragma once

#include "ops/lowering.hpp"

namespace sprat {

// The systems differ only in the names of some attributes, which these two take.

// (anchors, variances)
Values generate_anchors(Arguments& call, std::string_view strides);
// (boxes, scores, the image of each, the offsets at which the images' boxes start and end)
Values generate_proposals(Arguments& call, std::string_view most_before, std::string_view most_after);

}  // namespace sprat
