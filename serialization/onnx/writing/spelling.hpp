// The reverse of a lowering: a canonical operator as a file would spell it.
#pragma once

#include "graph/graph.hpp"

namespace sprat {

constexpr std::string_view own_domain = "ai.sprat";

// ONNX's operator of the same name if that, on these inputs, means exactly `op`. Otherwise one in `own_domain`.
Call spell(const Op& op, const Values& inputs);

}  // namespace sprat
