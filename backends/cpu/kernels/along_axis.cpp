// ArgMax, ArgMin, CumSum and CumProd. Neighbouring lanes advance together, unless each is long and contiguous.

#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/reference.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t widest_band = 1024;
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
void add_bands(Binder& binder, const char* kernel, const View& input, const View& output, int axis, const auto& body) {
  const Extents order = order_of(binder.input(0));
  int64_t inner = 1;
  for (const auto* later = std::ranges::find(order, axis) + 1; later != order.end(); ++later) {
    inner *= input.extents[*later];
  }
  const int64_t length = input.extents[axis];
  const bool is_short = inner == 1 && length <= short_lane;
  const int64_t abreast = is_short ? input.count() / length : inner;
  // Memory is read faster in wide bands, but threads need several, and short lanes must stay in the cache.
  const int64_t width = is_short || abreast < widest_band * binder.threads() ? widest_band / 4 : widest_band;
  const int64_t across = divide_up(abreast, width);
  const int64_t bands = input.count() / length / abreast * across;
  const auto run_bands = [=](Interval share, int /*thread*/) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t outer = i / across;
      const int64_t first = i % across * width;
      const auto start = [&](const View& view) {
        const int64_t lanes_before = is_short ? first : outer * inner;
        return view.bytes() + (lanes_before * view.extents[axis] + (is_short ? 0 : first)) * size_of(view.element);
      };
      body(Band{start(input), start(output), length, inner, std::min(width, abreast - first), is_short ? length : 1});
    }
  };
  binder.add({.kernel = kernel, .run = [=, cycles = static_cast<double>(input.count())](const Workspace& workspace) {
                parallel(workspace.executor, cycles, bands, run_bands);
              }});
}

// Takes the first of equal elements. Positions are as narrow as the elements, so that both fit the same vectors.
template <class T, class Position, bool Largest>
void find_extremes(const Band& band) {
  const auto* from = reinterpret_cast<const T*>(band.from);
  const auto beats = [](T x, T old) { return !(Largest ? old >= x : old <= x) & !std::isnan(old); };
  if (band.width == 1) {
    int64_t position = 0;
    T best = *from;
    for (int64_t i = 1; i < band.length; ++i) {
      if (!beats(from[i * band.pitch], best)) [[likely]]
        continue;
      position = i;
      best = from[i * band.pitch];
    }
    *reinterpret_cast<int64_t*>(band.to) = position;
    return;
  }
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
      const Position wins = -static_cast<Position>(beats(x, old));
      positions[i] += (position - positions[i]) & wins;
      best[i] = wins != 0 ? x : old;
    }
  }
  std::copy_n(positions.begin(), band.width, reinterpret_cast<int64_t*>(band.to));
}

using BandLoop = void (*)(const Band&);

// The last of equal elements is the first from the other end.
void find_backward(BandLoop find, Band band, int64_t element_size) {
  band.from += (band.length - 1) * band.pitch * element_size;
  band.pitch = -band.pitch;
  find(band);
  for (int64_t& position : std::span(reinterpret_cast<int64_t*>(band.to), band.width)) {
    position = band.length - 1 - position;
  }
}

template <bool Largest>
BandLoop extremes_loop(Isa isa, Element element) {
  // clang-format off
  switch (element) {
    case Element::f32: return for_isa<find_extremes<float, int32_t, Largest>>(isa);
    case Element::i32: return for_isa<find_extremes<int32_t, int32_t, Largest>>(isa);
    case Element::f64: return for_isa<find_extremes<double, int64_t, Largest>>(isa);
    case Element::i64: return for_isa<find_extremes<int64_t, int64_t, Largest>>(isa);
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
  add_bands(binder, "extreme", input, output, op.axis, [=, find = leaves.find](const Band& band) {
    if (op.last) return find_backward(loop, band, static_cast<int64_t>(size_of(input.element)));
    if (!is_f32 || band.pitch > 1 || band.width > 1) return loop(band);
    const auto* lane = reinterpret_cast<const float*>(band.from);
    float extreme = 0;
    fold({lane, 0, &extreme, 0, 1, band.length}, 1);
    *reinterpret_cast<int64_t*>(band.to) = find(lane, band.length, extreme);
  });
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
AccumulateLoop accumulate_loop(Isa isa, bool adds) {
  return adds ? for_isa<accumulate<T, Wide, wide::add<Wide>>>(isa)
              : for_isa<accumulate<T, Wide, wide::multiply<Wide>>>(isa);
}

AccumulateLoop accumulate_loop(Isa isa, Element element, bool adds) {
  // clang-format off
  switch (element) {
    case Element::f32: return accumulate_loop<float, double>(isa, adds);
    case Element::f64: return accumulate_loop<double, double>(isa, adds);
    case Element::i32: case Element::u32: return accumulate_loop<uint32_t, uint32_t>(isa, adds);
    case Element::i64: case Element::u64: return accumulate_loop<uint64_t, uint64_t>(isa, adds);
    default: return nullptr;
  }
  // clang-format on
}

void bind_accumulate(Binder& binder, const Accumulate& op, AccumulateLoop loop) {
  const Extents order = order_of(binder.input(0));
  const int axis = axis_in(binder.facts()[1].integers().value().front(), order.rank());
  const View input = binder.input(0, order, Fit::dense);
  const View output = binder.output(order, Fit::dense);
  add_bands(binder, "accumulate", input, output, axis, [=](const Band& band) { loop(band, op); });
}

Offer extreme_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as<ArgReduce>();
  if (op == nullptr || problem.epilogue) return {};
  const Element element = problem.inputs[0].element;
  const Isa isa = device.cpu.isa;
  const BandLoop loop = op->largest ? extremes_loop<true>(isa, element) : extremes_loop<false>(isa, element);
  if (loop == nullptr) return Decline{"no loop for this element type"};
  return Step{
      [op = *op, loop, &leaves = lanewise_leaves(isa)](Binder& binder) { bind_arg_reduce(binder, op, loop, leaves); }};
}

Offer accumulate_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as<Accumulate>();
  if (op == nullptr || problem.epilogue) return {};
  const AccumulateLoop loop =
      accumulate_loop(device.cpu.isa, problem.output.element, op->kind == Accumulate::Kind::sum);
  if (loop == nullptr || op->kind == Accumulate::Kind::log_sum_exp) return Decline{"no loop for this kind and type"};
  return Step{[op = *op, loop](Binder& binder) { bind_accumulate(binder, op, loop); }};
}

const Registered<Kernel> kernels{{"cpu-extreme", extreme_kernel}, {"cpu-accumulate", accumulate_kernel}};

}  // namespace
}  // namespace sprat::cpu
