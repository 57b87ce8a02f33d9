// An epilogue that a library can do within its call: a bias and an addend in either order, and then an activation.
#pragma once

#include "backends/cuda/kernel.hpp"

namespace sprat::cuda {

struct LibraryEpilogue {
  std::optional<View> bias;   // One row, in the library's type.
  std::optional<int> addend;  // Which of the step's inputs it is.
  module::Activation activation = module::Activation::none;
  float low = 0;
  float high = 0;
};

// Empty unless it is all of the problem's epilogue: the launch that would do the rest can do this part for nothing.
// `column_axis` is the output's axis along which a bias varies.
std::optional<LibraryEpilogue> library_epilogue(const Problem& problem, int column_axis, Device& device);

}  // namespace sprat::cuda
