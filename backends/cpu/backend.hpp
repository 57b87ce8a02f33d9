// The CPU as a backend.
#pragma once

#include <memory>

#include "backends/backend.hpp"
#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

// The executor packs weights, and must outlive the backend.
std::unique_ptr<Backend> make_backend(const Cpu& cpu, Executor& executor);

}  // namespace sprat::cpu
