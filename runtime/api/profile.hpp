// A profile as the C API hands it out.
#pragma once

#include <sprat/sprat.h>

#include "runtime/model.hpp"

namespace sprat::api {

// For sprat_profile_destroy.
const sprat_profile* hand_out(std::vector<StepTime> times);

}  // namespace sprat::api
