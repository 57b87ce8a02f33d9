// The gradients of pools, and fractional and adaptive pools, in the layouts that their inputs have.

#include "backends/cuda/device/cells.hpp"
#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "backends/cuda/kernels/slide.hpp"
#include "ops/gradients/pool.hpp"
#include "ops/windows/adaptive_pool.hpp"
#include "ops/windows/fractional_pool.hpp"

namespace sprat::cuda {
namespace {

using CellLaunch = Launch<CellArguments>;

// What is pooled, and how. Without a window, the cells are cut by the sequences that are inputs 1 and 2.
struct Pooling {
  std::string_view work;  // A CellWork.
  std::optional<Window> window;
  bool overlapping = false;
  float divisor = 0;
  float p = 0;
};

// Of `view` at spatial position 0, over these extents.
Strided planes_of(const Strided& view, const Extents& extents) {
  Strided planes{extents, view.strides, view.offset};
  std::fill(planes.strides.begin() + 2, planes.strides.end(), 0);
  return planes;
}

void describe_cells(CellLaunch& launch, Binder& binder, const Pooling& pooling, const Strided& whole,
                    const Strided& pooled) {
  CellArguments& arguments = launch.arguments;
  const Extents ones(2, 1);
  const Window window = pooling.window.value_or(Window{ones, ones, ones, {0, 0}, {0, 0}});
  for (int i = 0; i < CellArguments::axes; ++i) {
    const int axis = i + window.rank() - CellArguments::axes;
    const Slide slide = slide_of(window, whole, axis);
    const int cells = axis < 0 ? 1 : static_cast<int>(pooled.extents[2 + axis]);
    arguments.along[i] = {slide, divisor(slide.stride), cells,
                          cells > 1 ? static_cast<int>(pooled.strides[2 + axis]) : 0};
    if (!pooling.window && axis >= 0)
      launch.reads(arguments.along[i].sequence, binder.input(1 + axis, {0}, Fit::dense));
  }
  if (!pooling.window) {
    launch.may_report(arguments.fault, text("the sequences do not rise strictly from 0 to {}", spatial(whole.extents)));
  }
  arguments.overlap = pooling.overlapping ? 1 : 0;
  arguments.divisor = pooling.divisor;
  arguments.p = pooling.p;
}

// A thread for each element of the first view.
Task walking_task(CellLaunch& launch, std::string_view function, const Pooling& pooling, std::array<Element, 2> types,
                  std::vector<Strided> views) {
  const Extents extents = views.front().extents;
  for (int axis = extents.rank() - CellArguments::axes; axis < extents.rank(); ++axis) {
    views.push_back(position_on(axis, extents, axis < 2 ? 0 : 1));
  }
  const Loops loops(views, order_of(views.front()));
  loops.describe(launch.arguments.walk);
  const std::string call = text("{}<{}, CellWork::{}, {}, {}>", function, pooling.window ? "Windows" : "Cuts",
                                pooling.work, type_name(types[0]), type_name(types[1]));
  return launch.task("cell pool", 0, {"cells.cuh", "CellArguments", call}, grid_for(loops.passes()));
}

void bind_pool(Binder& binder, const Pooling& pooling) {
  const View input = binder.input(0);
  const View output = binder.output(order_of(input), Fit::lanes);
  CellLaunch launch;
  describe_cells(launch, binder, pooling, input, output);
  launch.reads(launch.arguments.input, input);
  launch.writes(launch.arguments.target, output);
  binder.add(walking_task(launch, "pool_cell", pooling, {input.element, output.element},
                          {output, output, planes_of(input, output.extents)}));
}

// dY is input 0. X is input `x_index`, unless the pool is a mean.
void bind_gradient(Binder& binder, const Pooling& pooling, int x_index) {
  const bool reads_x = pooling.work != "mean";
  const View dy = binder.input(0);
  const Extents order = order_of(binder.input(reads_x ? x_index : 0));
  const View dx = binder.output(order, Fit::lanes);
  const View x = reads_x ? binder.input(x_index) : dx;
  const View shares = binder.temporary(Element::f32, dy.extents, order);
  const View marks = reads_x ? binder.temporary(Element::f32, dy.extents, order) : shares;
  const auto prepare = [&](CellLaunch& launch) {
    describe_cells(launch, binder, pooling, x, shares);
    launch.writes(launch.arguments.shares, shares);
    if (!reads_x) return;
    launch.reads(launch.arguments.input, x);
    launch.writes(launch.arguments.marks, marks);
  };
  CellLaunch note;
  prepare(note);
  note.reads(note.arguments.pooled, dy);
  binder.add(walking_task(note, "note_cell", pooling, {x.element, dy.element}, {shares, dy, planes_of(x, dy.extents)}));
  CellLaunch gather;
  prepare(gather);
  gather.writes(gather.arguments.target, dx);
  binder.add(walking_task(gather, "gather_gradient", pooling, {x.element, dx.element},
                          {dx, x, planes_of(shares, dx.extents)}));
}

Pooling pooling_of(const PoolGrad& op) {
  constexpr std::array works{"max", "mean", "mean", "norm"};
  return {.work = works[static_cast<int>(op.kind)],
          .window = op.window,
          .divisor = op.kind == PoolGrad::Kind::average_with_pads ? static_cast<float>(op.padded_taps()) : 0,
          .p = static_cast<float>(op.p)};
}

Pooling fractional(const auto& op) {
  return {.work = op.mode == FractionalPool::Mode::max ? "max" : "mean", .overlapping = op.overlapping};
}

// The kernel of plain pools declines very long windows. These stay inside the input, so they can be counted.
void bind_adaptive(Binder& binder, const AdaptivePool& op, Device& device) {
  const Pool pool = op.between_sizes(spatial(binder.input(0).extents), spatial(binder.output_extents()));
  const Offer offer =
      pool_kernel({pool, binder.facts().first(1), {Element::f32, Shape(binder.output_extents())}}, device);
  if (const auto* step = std::get_if<Step>(&offer)) return step->bind(binder);
  bind_pool(binder, {op.mode == Pool::Kind::max ? "max" : "mean", pool.window});
}

Offer cell_pool_kernel(const Problem& problem, Device& device) {
  if (problem.epilogue) return {};
  if (const auto* op = problem.as_f32<PoolGrad>()) {
    if (!is_countable(op->window)) return Decline{"the window reaches too far"};
    return Step{[pooling = pooling_of(*op)](Binder& binder) { bind_gradient(binder, pooling, 2); }};
  }
  if (const auto* op = problem.as_f32<FractionalPool>()) {
    return Step{[pooling = fractional(*op)](Binder& binder) { bind_pool(binder, pooling); }};
  }
  if (const auto* op = problem.as_f32<FractionalPoolGrad>()) {
    return Step{[pooling = fractional(*op)](Binder& binder) { bind_gradient(binder, pooling, 4); }};
  }
  if (const auto* op = problem.as_f32<AdaptivePool>()) {
    return Step{[op = *op, &device](Binder& binder) { bind_adaptive(binder, op, device); }};
  }
  return {};
}

const Registered<Kernel> kernels{{"cell-pool", cell_pool_kernel}};

}  // namespace
}  // namespace sprat::cuda
