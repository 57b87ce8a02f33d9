// The GPU's kernels. Each looks at a problem, and offers a step or says why not.
#pragma once

#include <array>

#include "backends/backend.hpp"
#include "backends/cuda/command.hpp"
#include "backends/cuda/weights.hpp"
#include "backends/options.hpp"

namespace sprat::cuda {

// All of it outlives the steps.
struct Device {
  const Options& options;
  Gpu& gpu;
  Weights weights;

  // Takes one of `way_names`.
  bool allows(std::string_view way) const { return !options.disabled.contains(way); }
};

// The ways within kernels that can be disabled.
inline constexpr std::array<std::string_view, 4> way_names{
    "library-epilogues",  // A bias, residual or activation inside a library call.
    "cudnn",
    "cublas",
    "tensor-cores",  // Our own kernels that use them.
};

using Kernel = Offer(const Problem& problem, Device& device);

Kernel elementwise_kernel;
Kernel gather_kernel;
Kernel matmul_kernel;
Kernel attention_kernel;
Kernel depthwise_kernel;
Kernel conv_kernel;
Kernel transposed_conv_kernel;
Kernel conv_gradient_kernel;
Kernel deform_conv_kernel;
Kernel dilation_kernel;
Kernel pool_kernel;
Kernel cell_pool_kernel;
Kernel regions_kernel;
Kernel resize_kernel;
Kernel reduce_kernel;
Kernel normalize_kernel;
Kernel softmax_kernel;

struct NamedKernel {
  std::string_view name;
  Kernel* offer;
};

// In order of preference. What all decline runs on the CPU.
inline constexpr std::array kernels{
    NamedKernel{"elementwise", elementwise_kernel},
    NamedKernel{"gather", gather_kernel},
    NamedKernel{"matmul", matmul_kernel},
    NamedKernel{"attention", attention_kernel},
    NamedKernel{"depthwise", depthwise_kernel},
    NamedKernel{"conv", conv_kernel},
    NamedKernel{"transposed-conv", transposed_conv_kernel},
    NamedKernel{"conv-gradient", conv_gradient_kernel},
    NamedKernel{"deform-conv", deform_conv_kernel},
    NamedKernel{"dilation", dilation_kernel},
    NamedKernel{"pool", pool_kernel},
    NamedKernel{"cell-pool", cell_pool_kernel},
    NamedKernel{"regions", regions_kernel},
    NamedKernel{"resize", resize_kernel},
    NamedKernel{"reduce", reduce_kernel},
    NamedKernel{"normalize", normalize_kernel},
    NamedKernel{"softmax", softmax_kernel},
};

// For elements of any type. It converts between floats.
Task copy_task(const View& from, const View& to);

}  // namespace sprat::cuda
