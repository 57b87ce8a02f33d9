// Compiles a kernel's source with NVRTC, which needs no GPU.
#pragma once

#include <string>

namespace sprat::cuda::module {

inline constexpr int oldest_sm = 80;

struct Compiled {
  // A cubin or, for a GPU that is newer than NVRTC, PTX.
  std::string code;
  // For each thread, as ptxas reports them. All are 0 for PTX.
  int registers = 0;
  int spilled_bytes = 0;
  int stack_bytes = 0;
};

// Throws a fault with the compiler's log if the source is wrong. Any number of threads may call it.
Compiled compile_for(int sm, const char* source);

// "13.0"
std::string nvrtc_version();

}  // namespace sprat::cuda::module
