// One caller's arena and scratch memory on the CPU, where tasks simply run in order.
#pragma once

#include "backends/queue.hpp"

namespace sprat::cpu {

// The executor must outlive it.
std::unique_ptr<Queue> make_queue(Executor& executor);

}  // namespace sprat::cpu
