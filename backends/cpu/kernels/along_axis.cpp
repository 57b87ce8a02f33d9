// ArgMax, ArgMin, CumSum and CumProd. Neighbouring lanes advance together, unless each is long and contiguous.

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/reference.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t widest_band = 256;
constexpr int64_t short_lane = 24;

// Lanes that lie side by side. Both point at the first lane's first element.
struct Band {
  const std::byte* from;
  std::byte* to;
  int64_t length;
  int64_t pitch;  // From one element of a lane to the next.
  int64_t width;
  int64_t spacing;  // From one lane to the next.
};

// `output` has the input's extents, but perhaps 1 along the axis. Both are dense in the same order.
Task band_task(const char* kernel, const View& input, const View& output, const Extents& order, int axis, auto body) {
  int64_t inner = 1;
  for (const auto* later = std::ranges::find(order, axis) + 1; later != order.end(); ++later) {
    inner *= input.extents[*later];
  }
  const int64_t length = input.extents[axis];
  const bool is_short = inner == 1 && length <= short_lane;
  const int64_t abreast = is_short ? input.count() / length : inner;
  const int64_t across = divide_up(abreast, widest_band);
  const int64_t bands = input.count() / length / abreast * across;
  const auto run_bands = [=](Interval share, int /*thread*/) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t outer = i / across;
      const int64_t first = i % across * widest_band;
      const auto start = [&](const View& view) {
        const int64_t lanes_before = is_short ? first : outer * inner;
        return view.bytes() + (lanes_before * view.extents[axis] + (is_short ? 0 : first)) * size_of(view.element);
      };
      body(Band{start(input), start(output), length, inner, std::min(widest_band, abreast - first),
                is_short ? length : 1});
    }
  };
  return {.kernel = kernel, .run = [=, cycles = static_cast<double>(input.count())](const Workspace& workspace) {
            parallel(workspace.executor, cycles, bands, run_bands);
          }};
}

// Takes the first of equal elements. Positions are as narrow as the elements, so that both fit the same vectors.
template <class T, class Position, bool Largest>
void find_extremes(const Band& band) {
  const auto* from = reinterpret_cast<const T*>(band.from);
  std::array<T, widest_band> best;
  std::array<Position, widest_band> positions;
  for (int64_t i = 0; i < band.width; ++i) best[i] = from[i * band.spacing];
  std::fill_n(positions.begin(), band.width, 0);
  for (Position position = 1; position < band.length; ++position) {
    from += band.pitch;
    for (int64_t i = 0, width = band.width; i < width; ++i) {
      const T old = best[i];
      const T x = from[i * band.spacing];
      // As a mask, since the compiler does not vectorize a branch.
      const Position beats = -static_cast<Position>(!(Largest ? old >= x : old <= x) & !std::isnan(old));
      positions[i] += (position - positions[i]) & beats;
      best[i] = beats != 0 ? x : old;
    }
  }
  std::copy_n(positions.begin(), band.width, reinterpret_cast<int64_t*>(band.to));
}

using BandLoop = void (*)(const Band&);

template <bool Largest>
BandLoop extremes_loop(Element element) {
  // clang-format off
  switch (element) {
    case Element::f32: return find_extremes<float, int32_t, Largest>;
    case Element::i32: return find_extremes<int32_t, int32_t, Largest>;
    case Element::f64: return find_extremes<double, int64_t, Largest>;
    case Element::i64: return find_extremes<int64_t, int64_t, Largest>;
    default: return nullptr;
  }
  // clang-format on
}

void bind_arg_reduce(Binder& binder, const ArgReduce& op, BandLoop loop, const LanewiseLeaves& leaves) {
  if (binder.input(0).extents[op.axis] > std::numeric_limits<int32_t>::max()) return reference_step(op).bind(binder);
  const Extents order = order_of(binder.input(0));
  const View input = binder.input(0, order, Fit::dense);
  Extents extents = input.extents;
  extents[op.axis] = 1;
  const View output = binder.temporary(Element::i64, extents, order);
  const auto fold = leaves.fold_each[static_cast<size_t>(op.largest ? Fold::max : Fold::min)];
  const bool is_f32 = input.element == Element::f32;
  binder.add(band_task("extreme", input, output, order, op.axis, [=, find = leaves.find](const Band& band) {
    if (!is_f32 || band.pitch > 1 || band.width > 1) return loop(band);
    const auto* lane = reinterpret_cast<const float*>(band.from);
    float extreme = 0;
    fold({lane, 0, &extreme, 0, 1, band.length}, 1);
    *reinterpret_cast<int64_t*>(band.to) = find(lane, band.length, extreme);
  }));
  binder.alias(output.as(output.reshaped(binder.output_extents()).value()));
}

// Floats are accumulated in double, so that the error does not grow with the length.
template <class T, class Wide, Wide (*join)(Wide, Wide)>
void accumulate(const Band& band, const Accumulate& op) {
  const int64_t step = op.reverse ? -band.pitch : band.pitch;
  const int64_t first = op.reverse ? (band.length - 1) * band.pitch : 0;
  const T* from = reinterpret_cast<const T*>(band.from) + first;
  T* to = reinterpret_cast<T*>(band.to) + first;
  const Wide neutral = op.kind == Accumulate::Kind::sum ? 0 : 1;
  const int64_t steps = op.exclusive ? band.length - 1 : band.length;
  if (op.exclusive) {
    for (int64_t i = 0; i < band.width; ++i) to[i * band.spacing] = static_cast<T>(neutral);
    to += step;
  }
  if (band.width == 1) {
    Wide total = neutral;
    for (int64_t i = 0; i < steps; ++i) to[i * step] = static_cast<T>(total = join(total, from[i * step]));
    return;
  }
  std::array<Wide, widest_band> totals;
  std::fill_n(totals.begin(), band.width, neutral);
  for (int64_t row = 0; row < steps; ++row, from += step, to += step) {
    for (int64_t i = 0, width = band.width, spacing = band.spacing; i < width; ++i) {
      totals[i] = join(totals[i], from[i * spacing]);
      to[i * spacing] = static_cast<T>(totals[i]);
    }
  }
}

using AccumulateLoop = void (*)(const Band&, const Accumulate&);

template <class T, class Wide>
AccumulateLoop accumulate_loop(bool adds) {
  return adds ? accumulate<T, Wide, wide::add<Wide>> : accumulate<T, Wide, wide::multiply<Wide>>;
}

AccumulateLoop accumulate_loop(Element element, bool adds) {
  // clang-format off
  switch (element) {
    case Element::f32: return accumulate_loop<float, double>(adds);
    case Element::f64: return accumulate_loop<double, double>(adds);
    case Element::i32: case Element::u32: return accumulate_loop<uint32_t, uint32_t>(adds);
    case Element::i64: case Element::u64: return accumulate_loop<uint64_t, uint64_t>(adds);
    default: return nullptr;
  }
  // clang-format on
}

void bind_accumulate(Binder& binder, const Accumulate& op, AccumulateLoop loop) {
  const Extents order = order_of(binder.input(0));
  const int axis = axis_in(binder.facts()[1].integers().value().front(), order.rank());
  const View input = binder.input(0, order, Fit::dense);
  const View output = binder.output(order, Fit::dense);
  binder.add(band_task("accumulate", input, output, order, axis, [=](const Band& band) { loop(band, op); }));
}

Offer extreme_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as<ArgReduce>();
  if (op == nullptr || problem.epilogue) return {};
  const Element element = problem.inputs[0].element;
  const BandLoop loop = op->largest ? extremes_loop<true>(element) : extremes_loop<false>(element);
  if (loop == nullptr) return Decline{"no loop for this element type"};
  if (op->last) return Decline{"it takes the last of equal elements"};
  return Step{[op = *op, loop, &leaves = lanewise_leaves(device.cpu.isa)](Binder& binder) {
    bind_arg_reduce(binder, op, loop, leaves);
  }};
}

Offer accumulate_kernel(const Problem& problem, Device& /*device*/) {
  const auto* op = problem.as<Accumulate>();
  if (op == nullptr || problem.epilogue) return {};
  const AccumulateLoop loop = accumulate_loop(problem.output.element, op->kind == Accumulate::Kind::sum);
  if (loop == nullptr || op->kind == Accumulate::Kind::log_sum_exp) return Decline{"no loop for this kind and type"};
  return Step{[op = *op, loop](Binder& binder) { bind_accumulate(binder, op, loop); }};
}

const Registered<Kernel> kernels{{"cpu-extreme", extreme_kernel}, {"cpu-accumulate", accumulate_kernel}};

}  // namespace
}  // namespace sprat::cpu
