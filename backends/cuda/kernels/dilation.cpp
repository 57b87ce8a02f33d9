// Dilation2D, in the layout that its input has.

#include "backends/cuda/device/dilation.hpp"

#include <numeric>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "backends/cuda/kernels/slide.hpp"
#include "ops/windows/dilation.hpp"

namespace sprat::cuda {
namespace {

void bind_dilation(Binder& binder, const Dilation& op) {
  const View input = binder.input(0);
  const Extents order = order_of(input);
  const View weights = order.back() == 1 ? input_that_fits(binder, 1, {1, 2, 0}, Fit::lanes) : binder.input(1);
  const View output = binder.output(order, Fit::lanes);
  Launch<DilationArguments> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, output);
  launch.reads(arguments.source, input);
  launch.reads(arguments.weights, weights);
  arguments.down = slide_of(op.window, input, 0);
  arguments.across = slide_of(op.window, input, 1);
  arguments.lowest = static_cast<float>(op.lowest);
  int vector = std::gcd(full_vector(input.element), std::gcd(arguments.down.pitch, arguments.across.pitch));
  for (int axis = 0; axis < 2; ++axis) {
    arguments.weight_pitches[axis] = op.window.kernel[axis] > 1 ? static_cast<int>(weights.strides[1 + axis]) : 0;
    vector = std::gcd(vector, arguments.weight_pitches[axis]);
  }

  const Extents& extents = output.extents;
  const std::array<Strided, 5> views{output, Strided{extents, {input.strides[0], input.strides[1], 0, 0}, input.offset},
                                     Strided{extents, {0, weights.strides[0], 0, 0}, weights.offset},
                                     position_on(2, extents), position_on(3, extents)};
  Loops loops(views, order);
  for (const int view : {0, 1, 2}) vector = loops.widest_vector(view, vector);
  loops.take_vectors(vector);
  loops.describe(arguments.walk);

  const std::string function =
      text("dilation<{}, {}, {}, {}, {}, {}>", type_name(input.element), type_name(weights.element),
           type_name(output.element), vector, unrolled_taps(op.window, arguments.down),
           unrolled_taps(op.window, arguments.across));
  const KernelCall call{.header = "dilation.cuh", .arguments = "DilationArguments", .function = function};
  binder.add(launch.task("dilation", 0, call, grid_for(loops.passes())));
}

Offer dilation_kernel(const Problem& problem, Device& /*device*/) {
  const auto* op = problem.as_f32<Dilation>();
  if (op == nullptr || problem.epilogue) return {};
  if (!is_countable(op->window)) return Decline{"the window reaches too far"};
  return Step{[op = *op](Binder& binder) { bind_dilation(binder, op); }};
}

const Registered<Kernel> kernels{{"dilation", dilation_kernel}};

}  // namespace
}  // namespace sprat::cuda
