// Compiles a kernel's source twice: with NVRTC, to learn that a GPU could run it, and for the CPU, to run it. Both
// results are kept in $XDG_CACHE_HOME/sprat/simulated-kernels. Any number of threads and processes may compile at once.
#pragma once

#include <filesystem>
#include <string>

#include "tests/simulator/machine.hpp"

namespace sprat::simulator {

std::filesystem::path cache_folder();

// Throws a fault if NVRTC rejects the source, or if the kernel spills registers.
void check_with_nvrtc(int sm, const std::string& source);

// It stays loaded.
const Entry& load_for_cpu(const std::string& source);

// What the kernel `run` calls: "pool<f16, 8>".
std::string kernel_name(std::string_view source);

}  // namespace sprat::simulator
