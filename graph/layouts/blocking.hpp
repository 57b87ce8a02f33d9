// Which nodes can run on blocked images, and their blocked forms.
#pragma once

#include "graph/graph.hpp"

namespace sprat::layouts {

// A float32 [batch, channels, height, width] with a known number of channels.
bool is_image(Value value);
// The node's operator, or the head of a Fused one.
const Op& head_of(const Node& node);

// A convolution, pool or Resize that has a blocked form.
bool starts_region(const Node& node);
// Whether the node has a blocked form that is worth using if one of its images is blocked already.
bool extends_region(const Node& node);
// The inputs that its blocked form reads as blocked images.
Values images_read_by(const Node& node);

// Replaces the node by its blocked form, between conversions. Those that meet a neighbour's cancel.
bool block(const Node& node, int64_t lanes);

// A model spells blocks with a Transpose and a Reshape, perhaps by way of channels last. These give the blocked image
// that it makes `image` from, and the one that it makes of what `reader` reads. Each is null if there is none.
Value arrives_from(Value image);
Value leaves_to(const Node& reader);

}  // namespace sprat::layouts
