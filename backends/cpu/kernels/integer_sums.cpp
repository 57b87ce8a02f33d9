// Exact sums of 8-bit products, on the kernels for floats. Given an int32 output, those add up short stretches.

#include "backends/cpu/kernel.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/quantized/integer_products.hpp"

namespace sprat::cpu {
namespace {

Offer integer_sums_kernel(const Problem& problem, Device& device) {
  const auto* sums = problem.as<IntegerSums>();
  if (sums == nullptr || problem.epilogue) return {};
  Problem inner = problem;
  inner.op = sums->product;
  inner.plain_arithmetic = true;
  return inner.as<MatMul>() != nullptr ? matmul_kernel(inner, device) : conv_kernel(inner, device);
}

const Registered<Kernel> kernels{{"cpu-integer-sums", integer_sums_kernel}};

}  // namespace
}  // namespace sprat::cpu
