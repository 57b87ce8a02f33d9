// Lends the passes the CPU's kernels, for products of constants that would take the references too long.
#pragma once

#include "backends/options.hpp"
#include "graph/folding/fold.hpp"

namespace sprat {

// In plain f32 arithmetic, on the threads that these options allow. They must outlive it.
Multiplier multiplier_for(const Options& options);

}  // namespace sprat
