// TopK. Few elements of a long lane beat the k best so far, and the others are passed over with vectors.

#include <bit>

#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/nest.hpp"
#include "ops/indexing/sort.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t stretch = 16;
constexpr int64_t most_inserted = 48;
constexpr int64_t longest_lane = std::numeric_limits<uint32_t>::max();

template <class T>
using MeritOf = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

// Higher for a better element. `flip` is -1 if the smallest are best, and else 0.
template <class T, class Merit = MeritOf<T>>
Merit merit_of(T value, Merit flip) {
  if constexpr (std::is_integral_v<T>) {
    return value ^ flip;
  } else {
    constexpr Merit of_nan = std::bit_cast<Merit>(std::numeric_limits<T>::infinity()) + 1;
    const auto bits = std::bit_cast<Merit>(value);
    const Merit magnitude = bits & std::numeric_limits<Merit>::max();
    const Merit sign = (magnitude >= of_nan ? 0 : bits >> (8 * sizeof(T) - 1)) ^ flip;
    return ((magnitude >= of_nan ? of_nan : magnitude) ^ sign) - sign;
  }
}

// The start of the next stretch that is not whole, or has an element whose merit is above `bar`.
template <class T>
int64_t pass_over(const T* lane, int64_t start, int64_t size, MeritOf<T> flip, MeritOf<T> bar) {
  for (; start + stretch <= size; start += stretch) {
    MeritOf<T> beating = 0;
    for (int i = 0; i < stretch; ++i) beating += merit_of(lane[start + i], flip) > bar ? 1 : 0;
    if (beating > 0) break;
  }
  return start;
}

template <class T>
struct Selector {
  using Merit = MeritOf<T>;
  // Its upper half is a merit, and its lower half counts down with a position.
  using Candidate = std::conditional_t<sizeof(T) == 4, int64_t, __int128_t>;
  static constexpr Merit no_merit = std::numeric_limits<Merit>::min();

  int64_t size;
  int64_t k;
  Merit flip;
  decltype(&pass_over<T>) next_stretch;

  int64_t capacity() const { return 2 * k; }

  static Candidate candidate(Merit merit, int64_t position) {
    return Candidate{merit} << (8 * sizeof(T)) | (longest_lane - position);
  }
  static Merit merit(Candidate candidate) { return static_cast<Merit>(candidate >> (8 * sizeof(T))); }

  void select(const T* lane, Candidate* candidates, int64_t* positions, int64_t step) const {
    k <= most_inserted ? insert_best(lane, candidates) : collect_best(lane, candidates);
    for (int64_t i = 0; i < k; ++i) positions[i * step] = longest_lane - static_cast<uint32_t>(candidates[i]);
  }

  // Calls `take(candidate)` for the first k elements, and each other whose merit is above `bar`, which it may raise.
  template <class Take>
  void scan(const T* lane, const Merit& bar, Take take) const {
    for (int64_t i = 0; i < k; ++i) take(candidate(merit_of(lane[i], flip), i));
    for (int64_t start = k; start < size; start += stretch) {
      start = next_stretch(lane, start, size, flip, bar);
      for (int64_t i = start; i < std::min(size, start + stretch); ++i) {
        if (const Merit own = merit_of(lane[i], flip); own > bar) take(candidate(own, i));
      }
    }
  }

  // The candidates are always in order.
  void insert_best(const T* lane, Candidate* best) const {
    Merit bar = no_merit;
    std::fill_n(best, k, candidate(no_merit, longest_lane));
    scan(lane, bar, [&](Candidate next) {
      for (int64_t i = k - 1; i > 0; --i) best[i] = std::max(best[i], std::min(best[i - 1], next));
      best[0] = std::max(best[0], next);
      bar = merit(best[k - 1]);
    });
  }

  // The worse half of the candidates goes whenever there is no more room.
  void collect_best(const T* lane, Candidate* best) const {
    Merit bar = no_merit;
    int64_t count = 0;
    const auto keep_best = [&] {
      std::nth_element(best, best + k - 1, best + count, std::greater{});
      count = k;
      bar = merit(best[k - 1]);
    };
    scan(lane, bar, [&](Candidate next) {
      best[count++] = next;
      if (count == capacity()) keep_best();
    });
    keep_best();
    std::sort(best, best + k, std::greater{});
  }
};

template <class T>
void bind_top_k(Binder& binder, Isa isa, const TopK& op) {
  using Candidate = Selector<T>::Candidate;
  if (binder.input(0).extents[op.axis] > longest_lane) return reference_step(op).bind(binder);
  const Extents order = with_innermost(order_of(binder.input(0)), op.axis);
  const View input = binder.input(0, order, Fit::lanes);
  const View output = binder.output(order, Fit::any);
  const Nest lanes(std::array<Strided, 2>{input, output}, std::span(order).first(order.size() - 1));
  const Selector<T> selector{input.extents[op.axis], output.extents[op.axis], op.largest ? 0 : -1,
                             for_isa<pass_over<T>>(isa)};
  const auto cycles = static_cast<double>(input.count() + 100 * output.count());
  binder.add({"top_k", 0, Scratch::bytes_for<Candidate>(selector.capacity()), [=](const Workspace& workspace) {
                parallel(workspace.executor, cycles, lanes.count(), [&](Interval share, int thread) {
                  for (int64_t lane = share.begin; lane < share.end; ++lane) {
                    const Nest::Offsets at = lanes.offsets(lane);
                    selector.select(input.data<T>() + at[0], Scratch(workspace.scratch(thread)).rest<Candidate>(),
                                    output.data<int64_t>() + at[1], output.strides[op.axis]);
                  }
                });
              }});
}

Offer top_k_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as<TopK>();
  if (op == nullptr || problem.epilogue) return {};
  const auto step = [&](auto bind) {
    return Step{[bind, isa = device.cpu.isa, op = *op](Binder& binder) { bind(binder, isa, op); }};
  };
  // clang-format off
  switch (problem.inputs[0].element) {
    case Element::f32: return step(bind_top_k<float>);
    case Element::f64: return step(bind_top_k<double>);
    case Element::i32: return step(bind_top_k<int32_t>);
    case Element::i64: return step(bind_top_k<int64_t>);
    default: return Decline{"no loop for this element type"};
  }
  // clang-format on
}

const Registered<Kernel> kernels{{"cpu-top-k", top_k_kernel}};

}  // namespace
}  // namespace sprat::cpu
