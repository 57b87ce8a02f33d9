// Joins tasks that feed one another into chains, where the backend finds that this pays.
#pragma once

#include "runtime/buffers.hpp"

namespace sprat {

// The buffers inside a chain leave the table.
void form_chains(std::vector<Binding::BoundTask>& tasks, BufferTable& buffers, const Backend& backend);

}  // namespace sprat
