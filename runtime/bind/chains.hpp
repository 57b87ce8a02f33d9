// Joins tasks that feed one another into chains, where the backend finds that this pays.
#pragma once

#include "runtime/bind/binding.hpp"
#include "runtime/bind/buffers.hpp"

namespace sprat {

struct BoundTask {
  Task task;
  Binding::Origin origin;
  int step;
  bool reads_source_once;  // No other input of its step shares the buffer of its link's source.
};

// The buffers inside a chain leave the table.
void form_chains(std::vector<BoundTask>& tasks, BufferTable& buffers, const Backend& backend);

}  // namespace sprat
