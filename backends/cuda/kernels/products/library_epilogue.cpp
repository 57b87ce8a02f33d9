#include "backends/cuda/kernels/products/library_epilogue.hpp"

#include <limits>

namespace sprat::cuda {
namespace {

using module::Activation;

Activation activation_of(const Pointwise& op) {
  if (op.function == Function::silu) return Activation::silu;
  if (op.function == Function::gelu) return Activation::gelu;
  if (op.function != Function::clamp) return Activation::none;
  return op.alpha == 0 && op.beta == std::numeric_limits<double>::infinity() ? Activation::relu : Activation::clamp;
}

bool may_take(Activation activation, const Options& options) {
  // A library's activation may turn NaN into 0, which f32 must not.
  if (activation == Activation::none || options.precision == Element::f32) return false;
  // The others need engines that are compiled, or that are slow.
  return activation == Activation::relu || options.tune;
}

bool is_bias(const Fact& operand, const Fact& output, int column_axis) {
  const int own_axis = column_axis - (output.rank() - operand.rank());
  return operand.constant && own_axis >= 0 && operand.shape[own_axis] == output.shape[column_axis] &&
         operand.shape[own_axis] == operand.constant.count();
}

}  // namespace

std::optional<LibraryEpilogue> library_epilogue(const Problem& problem, int column_axis, Device& device) {
  if (!problem.epilogue || !device.allows("library-epilogues")) return {};
  const Program& program = *problem.epilogue;
  LibraryEpilogue taken;
  Tensor bias;
  int result = 0;
  int next = program.operands;
  for (const auto& [op, arguments] : program.instructions) {
    // The pass that makes programs puts the running value on the left.
    if (arguments[0] != result || taken.activation != Activation::none) return {};
    result = next++;
    if (op.function != Function::add) {
      taken.activation = activation_of(op);
      if (!may_take(taken.activation, device.options)) return {};
      if (taken.activation != Activation::clamp) continue;
      taken.low = static_cast<float>(op.alpha);
      taken.high = static_cast<float>(op.beta);
      continue;
    }
    if (arguments[1] == 0 || arguments[1] >= program.operands) return {};
    const int input = static_cast<int>(problem.inputs.size()) - program.operands + arguments[1];
    if (!bias && is_bias(problem.inputs[input], problem.output, column_axis)) {
      bias = problem.inputs[input].constant;
    } else if (std::exchange(taken.addend, input)) {
      return {};
    }
  }
  if (bias) taken.bias = device.weights.upload(bias, Strided::dense({1, 1, 1, bias.count()}), device.options.precision);
  return taken;
}

}  // namespace sprat::cuda
