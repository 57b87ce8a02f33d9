// An explanation as the C API hands it out.
#pragma once

#include <sprat/inside.h>

#include "graph/journal.hpp"
#include "runtime/explanation.hpp"

namespace sprat::api {

// For sprat_explanation_destroy.
const sprat_explanation* hand_out(Explanation explanation, const Journal& journal);

}  // namespace sprat::api
