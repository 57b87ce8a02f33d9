// GroupedMatMul. The choices are sorted by group, so that each group's weights are read once for many rows.

#include "ops/attention/experts.hpp"

#include <numeric>

#include "backends/cpu/multiplicand.hpp"
#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t block_rows = 96;

Strided packing_layout(bool transposed, const Strided& weights) {
  Strided layout = transposed ? weights.permuted({0, 2, 1}) : weights;
  layout.extents.insert(layout.extents.begin() + 1, 1);
  layout.strides.insert(layout.strides.begin() + 1, 0);
  return layout;
}

struct Experts {
  const Cpu& cpu;
  PackedMatrices weights;
  int64_t groups;
  View x, choices, output;
  View order;  // Of the choices, by group.

  int64_t group_at(int64_t place) const { return choices.data<int64_t>()[order.data<int64_t>()[place]]; }

  void sort() const {
    const std::span places(order.data<int64_t>(), order.count());
    const int64_t* chosen = choices.data<int64_t>();
    for (const int64_t choice : std::span(chosen, places.size())) GroupedMatMul::checked(choice, groups);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::sort(places, {}, [&](int64_t choice) { return chosen[choice]; });
  }

  size_t scratch_bytes() const {
    return Scratch::bytes_for<float*>(block_rows) + Scratch::bytes_for<float>(block_rows * weights.shape.width) +
           multiply_scratch_bytes(weights.shape, block_rows);
  }

  // These places of the order all choose one group.
  void multiply_block(Interval places, Interval panels, Scratch scratch) const {
    const Panels right = weights[group_at(places.begin)];
    const int64_t* targets = order.data<int64_t>() + places.begin;
    auto* starts = scratch.take<const float*>(block_rows);
    auto* sums = scratch.take<float>(block_rows * right.width);
    for (int64_t i = 0; i < places.size(); ++i) starts[i] = x.data() + targets[i] / choices.extents[1] * x.strides[0];
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Panels part = right.part(panel, {0, right.depth});
      multiply(cpu, {starts, places.size(), 1, right.depth}, part, {0, 1}, {sums, right.width}, scratch.rest());
      for (int64_t i = 0; i < places.size(); ++i) {
        std::copy_n(sums + i * right.width, part.columns,
                    output.data() + targets[i] * right.columns + panel * right.width);
      }
    }
  }

  void multiply_panels(Interval panels, std::byte* scratch) const {
    for (Interval places; places.end < order.count();) {
      places.begin = places.end;
      while (places.end < order.count() && places.size() < block_rows &&
             group_at(places.end) == group_at(places.begin)) {
        ++places.end;
      }
      multiply_block(places, panels, Scratch(scratch));
    }
  }
};

void bind_experts(Binder& binder, const Cpu& cpu, const PackedMatrices& weights) {
  const View choices = binder.input(2, {0, 1}, Fit::dense);
  const Experts experts{cpu,
                        weights,
                        binder.facts()[1].shape[0].value(),
                        binder.input(0, {0, 1}, Fit::lanes),
                        choices,
                        binder.output(all_axes(3), Fit::dense),
                        binder.temporary(Element::i64, {choices.count()}, {0})};
  const double flops = 2 * static_cast<double>(experts.output.count()) * static_cast<double>(weights.shape.depth);
  binder.add({"grouped gemm", flops, experts.scratch_bytes(), [=](const Workspace& workspace) {
                experts.sort();
                parallel(workspace.executor, flops / 16, weights.shape.count(), [&](Interval panels, int thread) {
                  experts.multiply_panels(panels, workspace.scratch(thread));
                });
              }});
}

Offer experts_kernel(const Problem& problem, Device& device) {
  const auto* product = problem.as_f32<GroupedMatMul>();
  if (product == nullptr || problem.epilogue) return {};
  const Multiplicand weights(device, problem, std::bind_front(packing_layout, product->transpose_b),
                             Multiplicand::Products::plain);
  return weights.step(
      [&cpu = device.cpu](Binder& binder, const PackedMatrices& right) { bind_experts(binder, cpu, right); });
}

const Registered<Kernel> kernels{{"cpu-experts", experts_kernel}};

}  // namespace
}  // namespace sprat::cpu
