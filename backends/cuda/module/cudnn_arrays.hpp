// The same arrays, with the sizes and strides by which cuDNN recognizes their layout.
#pragma once

#include "backends/cuda/module/table.hpp"

namespace sprat::cuda::module {

// Axes of size 1 may come with any stride, and a broadcast as either size 1 or stride 0. Throws a refusal for what
// cuDNN would take and then get wrong.
Operation spelled_for_cudnn(Operation operation);

}  // namespace sprat::cuda::module
