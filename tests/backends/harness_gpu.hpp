// The GPU's side of the harness.
#pragma once

#include "tests/backends/harness.hpp"

namespace sprat::test {

// An environment variable's value, which is empty if it is not set.
std::string_view setting(const char* name);

// Whether there is a module to load. The first call warns if there is none.
bool has_gpu();

// With a seed, it takes only that seed's precision and fallback.
void check_on_gpu(const Trial& trial, const std::shared_ptr<const Graph>& graph, std::optional<int> seed);

}  // namespace sprat::test
