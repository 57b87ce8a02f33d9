// Pools over up to three axes, in the layout that their input has.

#include "backends/cuda/device/pool.hpp"

#include <numeric>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "backends/cuda/kernels/slide.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::cuda {
namespace {

void bind_pool(Binder& binder, const Pool& op) {
  const View input = binder.input(0);
  const Extents order = order_of(input);
  const View output = binder.output(order, Fit::lanes);
  Launch<PoolArguments> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, output);
  launch.reads(arguments.source, input);

  Strided planes{output.extents, input.strides, input.offset};
  std::fill(planes.strides.begin() + 2, planes.strides.end(), 0);
  std::vector<Strided> views{output, planes};
  int vector = full_vector(input.element);
  std::string taps;
  for (int i = 0; i < PoolArguments::axes; ++i) {
    const int axis = i + op.window.rank() - PoolArguments::axes;
    const Slide& slide = arguments.slides[i] = slide_of(op.window, input, axis);
    views.push_back(position_on(2 + axis, output.extents, axis < 0 ? 0 : 1));
    vector = std::gcd(vector, slide.pitch);
    taps += text(", {}", unrolled_taps(op.window, slide));
  }
  Loops loops(views, order);
  vector = loops.widest_vector(1, loops.widest_vector(0, vector));
  loops.take_vectors(vector);
  loops.describe(arguments.walk);

  constexpr std::array kinds{"max", "average", "average_with_pads"};
  const std::string function = text("pool<{}, {}, {}, Pooling::{}{}>", type_name(input.element),
                                    type_name(output.element), vector, kinds[static_cast<int>(op.kind)], taps);
  const KernelCall call{.header = "pool.cuh", .arguments = "PoolArguments", .function = function, .loads_first = true};
  binder.add(launch.task("pool", 0, call, grid_for(loops.passes())));
}

}  // namespace

Offer pool_kernel(const Problem& problem, Device& /*device*/) {
  const auto* pool = problem.as_f32<Pool>();
  if (pool == nullptr || problem.epilogue) return {};
  if (pool->window.rank() > PoolArguments::axes) return Decline{"more than three spatial axes"};
  if (!is_countable(pool->window)) return Decline{"the window reaches too far"};
  return Step{[op = *pool](Binder& binder) { bind_pool(binder, op); }};
}

const Registered<Kernel> kernels{{"pool", pool_kernel}};

}  // namespace sprat::cuda
