// The CPU's kernels. Each looks at a problem, and offers a step or says why not.
#pragma once

#include <variant>

#include "backends/backend.hpp"
#include "backends/cpu/cpu.hpp"
#include "backends/cpu/weights.hpp"

namespace sprat::cpu {

// All of it outlives the steps.
struct Device {
  Cpu cpu;
  Executor& executor;
  Weights weights;
  Element precision = Element::f32;  // To which the operands of products may be rounded.
};

using Kernel = Offer(const Problem& problem, Device& device);

Kernel pointwise_kernel;
Kernel logic_kernel;
Kernel cast_kernel;
Kernel byte_coding_kernel;
Kernel gather_kernel;
Kernel forest_kernel;
Kernel scatter_kernel;
Kernel top_k_kernel;
Kernel grid_sample_kernel;
Kernel regions_kernel;
Kernel byte_depthwise_kernel;
Kernel byte_product_kernel;
Kernel byte_pool_kernel;
Kernel matmul_kernel;
Kernel attention_kernel;
Kernel linear_attention_kernel;
Kernel recurrence_kernel;
Kernel experts_kernel;
Kernel depthwise_kernel;
Kernel conv_kernel;
Kernel blocked_depthwise_kernel;
Kernel blocked_conv_kernel;
Kernel reblock_kernel;
Kernel upsampling_conv_kernel;
Kernel transposed_conv_kernel;
Kernel conv_grad_input_kernel;
Kernel conv_grad_weight_kernel;
Kernel onednn_conv_kernel;
Kernel local_conv_kernel;
Kernel deform_conv_kernel;
Kernel col2im_kernel;
Kernel dilation_kernel;
Kernel integer_sums_kernel;
Kernel pool_kernel;
Kernel adaptive_pool_kernel;
Kernel cell_pool_kernel;
Kernel resize_kernel;
Kernel reduce_kernel;
Kernel channel_norm_kernel;
Kernel normalize_kernel;
Kernel softmax_kernel;
Kernel extreme_kernel;
Kernel accumulate_kernel;
Kernel dft_kernel;

// In order of preference. What all decline runs on the operator's reference.
inline constexpr std::array kernels{
    pointwise_kernel,
    logic_kernel,
    cast_kernel,
    byte_coding_kernel,
    gather_kernel,
    forest_kernel,
    scatter_kernel,
    top_k_kernel,
    grid_sample_kernel,
    regions_kernel,
    byte_depthwise_kernel,
    byte_product_kernel,
    byte_pool_kernel,
    matmul_kernel,
    attention_kernel,
    depthwise_kernel,
    conv_kernel,
    blocked_depthwise_kernel,
    blocked_conv_kernel,
    reblock_kernel,
    upsampling_conv_kernel,
    transposed_conv_kernel,
    conv_grad_input_kernel,
    conv_grad_weight_kernel,
    onednn_conv_kernel,
    local_conv_kernel,
    deform_conv_kernel,
    col2im_kernel,
    dilation_kernel,
    integer_sums_kernel,
    pool_kernel,
    adaptive_pool_kernel,
    cell_pool_kernel,
    resize_kernel,
    reduce_kernel,
    channel_norm_kernel,
    normalize_kernel,
    softmax_kernel,
    extreme_kernel,
    accumulate_kernel,
    dft_kernel,
    linear_attention_kernel,
    recurrence_kernel,
    experts_kernel,
};

Step reference_step(const Op& op);

}  // namespace sprat::cpu
