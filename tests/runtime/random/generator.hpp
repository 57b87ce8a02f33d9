// Random valid models, rich in the patterns that passes match and in near misses of them.
#pragma once

#include "tests/runtime/random/draft.hpp"

namespace sprat::test {

Script random_script(uint64_t seed);

// Adds a few calls after `x`, and returns a value of its type. It may throw if `x` does not suit it.
using Layer = Wire (*)(Draft& d, Wire x);
// One that is listed twice is drawn twice as often.
using Layers = std::span<const Layer>;

// Each is at the end of the file of its name, in layers/.
Layers arithmetic_layers();
Layers control_layers();
Layers image_layers();
Layers indexing_layers();
Layers movement_layers();
Layers product_layers();
Layers quantized_layers();
Layers size_layers();

// Adds so many layers after `x`, or fewer if none will fit. Without `layers`, they may be any.
Wire grow(Draft& d, Wire x, int64_t count, Layers layers = {});

// Parts that several families use.
Wire activate(Draft& d, Wire x);
Wire affine(Draft& d, Wire x);
// Bools of its shape, or of one that broadcasts to it.
Wire condition(Draft& d, Wire x);
// A list of one small integer that follows from sizes, and may be negative.
Wire size_formula(Draft& d, Wire x);

}  // namespace sprat::test
