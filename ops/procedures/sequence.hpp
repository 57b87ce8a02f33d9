// Sequences, as far as graphs and loops need to know them.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// A sequence of up to this many items may be followed item by item while a graph is built.
constexpr int64_t max_followed_items = 256;

// Throws unless the items are tensors of one type, or all maps.
Tensor sequence_of(std::vector<Tensor> items);

// The sequence of its inputs.
Procedure sequence_construct();

// (length, length) gives that length, and throws if the two differ.
Procedure common_length();
// The length of all those inputs that are sequences, as the first must be.
Procedure mapped_length();
// (input, position) gives the item of a sequence, or else the input itself.
Procedure mapped_item();

// One of those four, which are emitted without a call. Throws if none has this name.
Procedure own_procedure(std::string_view name);

}  // namespace sprat
