// The text of kernels: the device headers that are built into the library, and code generated from programs.
// No name or other text from a model ever gets into it.
#pragma once

#include <span>
#include <string>

#include "ops/pointwise/fused.hpp"

namespace sprat::cuda {

struct Header {
  std::string_view path;  // As an #include spells it.
  std::string_view text;
};

// All of backends/cuda/device, and the geometry of regions. The build generates the definition.
std::span<const Header> device_headers();

// `source` with each of those headers in place of the first line that includes it.
std::string with_headers(std::string_view source);

// Of a function that a Program admits: "function::gelu_tanh".
std::string function_name(Function function);
// Whether it takes `alpha` and `beta` after its input.
bool has_parameters(Function function);

// Defines `float compute(float r0, float r1, ...)`, with one parameter for each operand. It leaves out the first `done`
// instructions, whose result r0 then stands for. It needs functions.cuh.
std::string compute_function(const Program& program, int done = 0);

}  // namespace sprat::cuda
