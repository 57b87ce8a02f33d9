// Checks the options of a load.
#pragma once

#include "backends/options.hpp"

namespace sprat {

constexpr int most_threads = 1024;

// With the number of threads settled. Throws if the options do not go together, or a name in them is unknown.
Options checked(Options options);

}  // namespace sprat
