// Resizing along any axes in one launch, in the layout that its input has.

#include "backends/cuda/device/resize.hpp"

#include <numeric>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "ops/sampling/resize.hpp"

namespace sprat::cuda {
namespace {

// The taps of the axes that are resampled, one axis after another.
class TapTable {
 public:
  void add(const Taps& taps) {
    for (size_t i = 0; i < taps.sources.size(); ++i) {
      const bool outside = !taps.outside.empty() && taps.outside[i / taps.width];
      taps_.push_back(
          {outside ? WeightedTap::outside : static_cast<int>(taps.sources[i]), static_cast<float>(taps.weights[i])});
    }
    // Straight code overlaps its loads, but grows as the product of the widths.
    constexpr int64_t most_unrolled = 16;
    const bool unrolls = unrolled_ * taps.width <= most_unrolled;
    if (unrolls) unrolled_ *= taps.width;
    widths_ += text(", {}", unrolls ? taps.width : 0);
  }

  int size() const { return static_cast<int>(taps_.size()); }
  // The kernel's last template arguments.
  const std::string& widths() const { return widths_; }

  Tensor tensor() const {
    Tensor table(Element::u64, {size()});
    static_assert(sizeof(WeightedTap) == sizeof(uint64_t));
    std::memcpy(table.bytes(), taps_.data(), table.byte_size());
    return table;
  }

 private:
  CountedVector<WeightedTap> taps_;
  std::string widths_;
  int64_t unrolled_ = 1;
};

std::vector<std::pair<int, Taps>> resampled_axes(const Resize& op, Facts facts) {
  std::vector<std::pair<int, Taps>> resampled;
  for (const int axis : op.axes) {
    Taps taps = op.taps(facts, axis);
    if (!taps.is_identity(facts[0].dim(axis).value())) resampled.emplace_back(axis, std::move(taps));
  }
  return resampled;
}

void bind_resize(Binder& binder, const Resize& op) {
  const View input = binder.input(0);
  const std::vector<std::pair<int, Taps>> resampled = resampled_axes(op, binder.facts());
  if (resampled.empty()) return binder.alias(input);
  const Extents order = order_of(input);
  const View output = binder.output(order, Fit::lanes);

  Launch<ResizeArguments> launch;
  auto& arguments = launch.arguments;
  std::vector<Strided> views{output, {output.extents, input.strides, input.offset}};
  TapTable table;
  int vector = full_vector(input.element);
  for (size_t i = 0; i < resampled.size(); ++i) {
    const auto& [axis, taps] = resampled[i];
    const int pitch = input.extents[axis] > 1 ? static_cast<int>(input.strides[axis]) : 0;
    arguments.axes[i] = {table.size(), static_cast<int>(taps.width), pitch};
    table.add(taps);
    views[1].strides[axis] = 0;
    views.push_back(position_on(axis, output.extents, taps.width));
    vector = std::gcd(vector, pitch);
  }
  Loops loops(views, order);
  vector = loops.widest_vector(1, loops.widest_vector(0, vector));
  loops.take_vectors(vector);
  loops.describe(arguments.walk);
  arguments.extrapolation = op.extrapolation;
  launch.writes(arguments.target, output);
  launch.reads(arguments.source, input);
  launch.reads(arguments.taps, binder.constant(table.tensor()));
  const std::string function =
      text("resize<{}, {}, {}{}>", type_name(input.element), type_name(output.element), vector, table.widths());
  const KernelCall call{
      .header = "resize.cuh", .arguments = "ResizeArguments", .function = function, .loads_first = true};
  binder.add(launch.task("resize", 0, call, grid_for(loops.passes())));
}

Offer resize_kernel(const Problem& problem, Device& /*device*/) {
  const auto* resize = problem.as<Resize>();
  if (resize == nullptr || problem.epilogue) return {};
  if (resize->mode != Resize::Mode::nearest && problem.output.element != Element::f32) {
    return Decline{"it blends other than float32"};
  }
  if (resize->axes.rank() > ResizeArguments::max_axes || problem.output.rank() > most_loops) {
    return Decline{"too many axes"};
  }
  return Step{[op = *resize](Binder& binder) { bind_resize(binder, op); }};
}

const Registered<Kernel> kernels{{"resize", resize_kernel}};

}  // namespace
}  // namespace sprat::cuda
