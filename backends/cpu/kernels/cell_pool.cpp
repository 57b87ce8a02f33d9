// The gradients of pools, the places of maxima, and fractional and adaptive pools.

#include "backends/cpu/cells.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/winners.hpp"
#include "ops/core/counted.hpp"
#include "ops/gradients/pool.hpp"
#include "ops/windows/adaptive_pool.hpp"
#include "ops/windows/fractional_pool.hpp"

namespace sprat::cpu {
namespace {

CountedVector<Cell> cells_of(const Slide& slide) {
  CountedVector<Cell> cells;
  cells.reserve(slide.output);
  const auto nearest = [&](int64_t at, int64_t tap) {
    return std::clamp<int64_t>(slide.position(at, tap), 0, slide.input - 1);
  };
  for (int64_t at = 0; at < slide.output; ++at) {
    const Interval taps = slide.taps_inside(at);
    cells.push_back({nearest(at, taps.begin), taps.size(), {nearest(at, 0), nearest(at, slide.taps - 1) + 1}});
  }
  return cells;
}

bool partitions(const Slide& slide) {
  return slide.taps == slide.stride && slide.dilation == 1 && slide.pad == 0 &&
         slide.input == slide.output * slide.taps;
}

void add_window_task(Binder& binder, const Cpu& cpu, const Window& window, CellRule rule,
                     const CellPooler::Operands& operands) {
  const WindowedImage image(operands.whole(), window, operands.pooled.extents);
  std::array slides{image.deep, image.down, image.across};
  if (window.rank() < 3) std::swap(slides[0], slides[1]);
  rule.partitions = std::ranges::all_of(slides, partitions);
  const std::array cells{cells_of(slides[0]), cells_of(slides[1]), cells_of(slides[2])};
  const auto axes = [=] {
    const auto axis = [&](int i) { return CellAxis{cells[i], slides[i].dilation}; };
    return CellAxes{axis(0), axis(1), axis(2)};
  };
  if (rule.work == CellWork::spread_maximum) {
    if (auto task = winners_task(cpu.isa, rule.partitions, slides, axes(), operands))
      return binder.add(*std::move(task));
  }
  const auto most_taps = [&](int axis) { return std::min(slides[axis].taps, slides[axis].input); };
  const int64_t tallest = std::min((slides[0].taps - 1) * slides[0].dilation + 1, slides[0].input);
  const CellPooler pooler(cpu, rule, operands, tallest, most_taps(0) * most_taps(1));
  binder.add({.kernel = "cell pool", .scratch_bytes = pooler.scratch_bytes(), .run = [=](const Workspace& workspace) {
                pooler.run(axes(), workspace);
              }});
}

// The sequences are inputs 1 and 2.
void add_fractional_task(Binder& binder, const Cpu& cpu, bool overlapping, CellWork work,
                         const CellPooler::Operands& operands) {
  const Extents sizes = spatial(operands.whole().extents);
  const Extents counts = spatial(operands.pooled.extents);
  const std::array sequences{binder.input(1, {0}, Fit::dense), binder.input(2, {0}, Fit::dense)};
  const auto table = [&](int64_t count) { return binder.temporary(Element::u8, {count * int64_t{sizeof(Cell)}}, {0}); };
  const std::array tables{table(counts[0]), table(counts[1])};
  const CellPooler pooler(cpu, {.work = work, .partitions = !overlapping}, operands, divide_up(sizes[0], counts[0]) + 1,
                          sizes[0]);
  const auto cut = [=](int axis) {
    const std::span sequence(sequences[axis].data<int64_t>(), counts[axis] + 1);
    check_sequence(sequence, sizes[axis]);
    const std::span cells(reinterpret_cast<Cell*>(tables[axis].bytes()), counts[axis]);
    for (size_t i = 0; i < cells.size(); ++i) {
      const Interval reach{sequence[i], std::min(sequence[i + 1] + (overlapping ? 1 : 0), sizes[axis])};
      cells[i] = {reach.begin, reach.size(), reach};
    }
    return CellAxis{cells};
  };
  binder.add({.kernel = "cell pool", .scratch_bytes = pooler.scratch_bytes(), .run = [=](const Workspace& workspace) {
                static constexpr std::array<Cell, 1> one_line{{{0, 1, {0, 1}}}};
                pooler.run({cut(0), {one_line}, cut(1)}, workspace);
              }});
}

// dY is input 0. X is input `x`, if the gradient reads it.
CellPooler::Operands gradient_operands(Binder& binder, std::optional<int> x) {
  const Extents order = order_for_cells(binder.input(x.value_or(0)));
  return {.input = x ? std::optional(binder.input(*x, order, Fit::dense)) : std::nullopt,
          .gradient = binder.output(order, Fit::dense),
          .pooled = binder.input(0, order, Fit::dense)};
}

CellRule rule_of(const PoolGrad& op) {
  if (op.kind == PoolGrad::Kind::max) return {CellWork::spread_maximum};
  if (op.kind == PoolGrad::Kind::norm) return {.work = CellWork::spread_norm, .p = op.p};
  return {CellWork::spread_mean, op.kind == PoolGrad::Kind::average ? 0 : static_cast<float>(op.padded_taps())};
}

// Makes the numbers of pixels in their planes into offsets in the whole input.
Task numbering_task(const View& pixels, const View& indices, int64_t plane_pixels) {
  const int64_t planes = indices.extents[0] * indices.extents[1];
  const int64_t group_size = indices.count() / planes;
  const int64_t adjacent = indices.is_dense() ? 1 : indices.extents[1];
  const auto number = [=](Interval groups, int /*thread*/) {
    const int32_t* from = pixels.data<int32_t>() + groups.begin * adjacent * group_size;
    int64_t* to = indices.data<int64_t>() + groups.begin * adjacent * group_size;
    for (int64_t first = groups.begin * adjacent; first < groups.end * adjacent; first += adjacent) {
      for (int64_t i = 0, plane = first; i < group_size * adjacent; ++i, ++from) {
        *to++ = *from < 0 ? -1 : plane * plane_pixels + *from;
        plane = plane + 1 < first + adjacent ? plane + 1 : first;
      }
    }
  };
  return {.kernel = "number maxima", .run = [=](const Workspace& workspace) {
            parallel(workspace.executor, 2 * static_cast<double>(indices.count()), planes / adjacent, number);
          }};
}

void bind_indices(Binder& binder, const Cpu& cpu, const MaxPoolIndices& op) {
  const int64_t plane_pixels = count_of(spatial(binder.input(0).extents));
  if (plane_pixels == 0 || !std::in_range<int32_t>(plane_pixels)) return reference_step(op).bind(binder);
  const Extents order = order_for_cells(binder.input(0));
  const View pixels = binder.temporary(Element::i32, binder.output_extents(), order);
  add_window_task(binder, cpu, op.window, {CellWork::find_maximum},
                  {.input = binder.input(0, order, Fit::dense), .pooled = pixels});
  binder.add(numbering_task(pixels, binder.output(order, Fit::dense), plane_pixels));
}

void bind_gradient(Binder& binder, const Cpu& cpu, const PoolGrad& op) {
  const auto operands = gradient_operands(binder, op.reads_x() ? std::optional(2) : std::nullopt);
  add_window_task(binder, cpu, op.window, rule_of(op), operands);
}

void bind_fractional(Binder& binder, const Cpu& cpu, const FractionalPool& op) {
  const Extents order = order_for_cells(binder.input(0));
  add_fractional_task(binder, cpu, op.overlapping,
                      op.mode == FractionalPool::Mode::max ? CellWork::maximum : CellWork::mean,
                      {.input = binder.input(0, order, Fit::dense), .pooled = binder.output(order, Fit::dense)});
}

void bind_fractional_gradient(Binder& binder, const Cpu& cpu, const FractionalPoolGrad& op) {
  const bool is_max = op.mode == FractionalPool::Mode::max;
  add_fractional_task(binder, cpu, op.overlapping, is_max ? CellWork::spread_maximum : CellWork::spread_mean,
                      gradient_operands(binder, is_max ? std::optional(4) : std::nullopt));
}

Offer cell_pool_kernel(const Problem& problem, Device& device) {
  if (problem.epilogue) return {};
  const auto step = [&](auto bind, const auto& op) {
    return Step{[bind, op, cpu = device.cpu](Binder& binder) { bind(binder, cpu, op); }};
  };
  if (const auto* op = problem.as_f32<PoolGrad>()) return step(bind_gradient, *op);
  if (const auto* op = problem.as_f32<FractionalPool>()) return step(bind_fractional, *op);
  if (const auto* op = problem.as_f32<FractionalPoolGrad>()) return step(bind_fractional_gradient, *op);
  const auto* op = problem.as_f32<MaxPoolIndices>();
  if (op == nullptr) return {};
  if (op->window.rank() > 3) return Decline{"more than three spatial axes"};
  if (op->column_major) return Decline{"the indices are column-major"};
  return step(bind_indices, *op);
}

Offer adaptive_pool_kernel(const Problem& problem, Device& device) {
  const auto* adaptive = problem.as_f32<AdaptivePool>();
  if (adaptive == nullptr || problem.epilogue) return {};
  return Step{[op = *adaptive, &device](Binder& binder) {
    const Pool pool = op.between_sizes(spatial(binder.input(0).extents), spatial(binder.output_extents()));
    if (const Extents order = order_for_cells(binder.input(0)); std::ranges::is_sorted(order)) {
      // The kernel of plain pools would first transpose all the planes.
      return add_window_task(binder, device.cpu, pool.window,
                             {op.mode == Pool::Kind::max ? CellWork::maximum : CellWork::mean},
                             {.input = binder.input(0, order, Fit::dense), .pooled = binder.output(order, Fit::dense)});
    }
    const Fact output{Element::f32, Shape(binder.output_extents())};
    std::get<Step>(pool_kernel({pool, binder.facts().first(1), output}, device)).bind(binder);
  }};
}

const Registered<Kernel> kernels{{"cpu-cell-pool", cell_pool_kernel}, {"cpu-adaptive-pool", adaptive_pool_kernel}};

}  // namespace
}  // namespace sprat::cpu
