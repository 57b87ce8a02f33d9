// The check that operators on strings share, and what operators of numbers do when they are given strings.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

void require_strings(const Fact& input);

// Either `x` or `to` is of strings.
Value cast_strings(Value x, Element to);
// These two broadcast.
Value equal_strings(Value a, Value b);
Value where_strings(Value condition, Value a, Value b);

}  // namespace sprat
