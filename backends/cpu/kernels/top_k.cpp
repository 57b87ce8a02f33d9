// TopK of floats. Few elements of a long lane beat the k best so far, and the others are passed over with vectors.

#include <bit>

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/nest.hpp"
#include "ops/indexing/sort.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t stretch = 16;
constexpr int64_t most_inserted = 48;
constexpr int32_t no_merit = std::numeric_limits<int32_t>::min();
constexpr int64_t longest_lane = std::numeric_limits<uint32_t>::max();

// Higher for a better element, and above `no_merit`. `flip` is -1 if the smallest are best, and else 0.
int32_t merit_of(float value, int32_t flip) {
  constexpr int32_t of_nan = 0x7f800001;
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t magnitude = bits & std::numeric_limits<int32_t>::max();
  const int32_t sign = (magnitude >= of_nan ? 0 : bits >> 31) ^ flip;
  return ((magnitude >= of_nan ? of_nan : magnitude) ^ sign) - sign;
}

struct Selector {
  int64_t size;
  int64_t k;
  int32_t flip;

  int64_t capacity() const { return 2 * k; }

  // A candidate's upper half is its merit, and its lower half counts down with its position.
  static int64_t candidate(int32_t merit, int64_t position) { return int64_t{merit} << 32 | (longest_lane - position); }
  static int32_t merit(int64_t candidate) { return static_cast<int32_t>(candidate >> 32); }

  void select(const float* lane, int64_t* candidates, int64_t* positions, int64_t step) const {
    k <= most_inserted ? insert_best(lane, candidates) : collect_best(lane, candidates);
    for (int64_t i = 0; i < k; ++i) positions[i * step] = longest_lane - (candidates[i] & longest_lane);
  }

  // Calls `take(candidate)` for each element whose merit is above `bar`, which it may raise.
  template <class Take>
  void scan(const float* lane, const int32_t& bar, Take take) const {
    for (int64_t start = 0; start < size; start += stretch) {
      if (start + stretch <= size && !any_beats(lane + start, bar)) continue;
      for (int64_t i = start; i < std::min(size, start + stretch); ++i) {
        if (const int32_t own = merit_of(lane[i], flip); own > bar) take(candidate(own, i));
      }
    }
  }

  // The candidates are always in order.
  void insert_best(const float* lane, int64_t* best) const {
    int32_t bar = no_merit;
    std::fill_n(best, k, candidate(no_merit, 0));
    scan(lane, bar, [&](int64_t next) {
      for (int64_t i = k - 1; i > 0; --i) best[i] = std::max(best[i], std::min(best[i - 1], next));
      best[0] = std::max(best[0], next);
      bar = merit(best[k - 1]);
    });
  }

  // The worse half of the candidates goes whenever there is no more room.
  void collect_best(const float* lane, int64_t* best) const {
    int32_t bar = no_merit;
    int64_t count = 0;
    const auto keep_best = [&] {
      std::nth_element(best, best + k - 1, best + count, std::greater{});
      count = k;
      bar = merit(best[k - 1]);
    };
    scan(lane, bar, [&](int64_t next) {
      best[count++] = next;
      if (count == capacity()) keep_best();
    });
    keep_best();
    std::sort(best, best + k, std::greater{});
  }

  bool any_beats(const float* values, int32_t bar) const {
    int beating = 0;
    for (int i = 0; i < stretch; ++i) beating += static_cast<int>(merit_of(values[i], flip) > bar);
    return beating > 0;
  }
};

void bind_top_k(Binder& binder, const TopK& op) {
  if (binder.input(0).extents[op.axis] > longest_lane) return reference_step(op).bind(binder);
  const Extents order = with_innermost(order_of(binder.input(0)), op.axis);
  const View input = binder.input(0, order, Fit::lanes);
  const View output = binder.output(order, Fit::any);
  const Nest lanes(std::array<Strided, 2>{input, output}, std::span(order).first(order.size() - 1));
  const Selector selector{input.extents[op.axis], output.extents[op.axis], op.largest ? 0 : -1};
  const auto cycles = static_cast<double>(input.count() + 100 * output.count());
  binder.add({"top_k", 0, Scratch::bytes_for<int64_t>(selector.capacity()), [=](const Workspace& workspace) {
                parallel(workspace.executor, cycles, lanes.count(), [&](Interval share, int thread) {
                  for (int64_t lane = share.begin; lane < share.end; ++lane) {
                    const Nest::Offsets at = lanes.offsets(lane);
                    selector.select(input.data() + at[0], Scratch(workspace.scratch(thread)).rest<int64_t>(),
                                    output.data<int64_t>() + at[1], output.strides[op.axis]);
                  }
                });
              }});
}

Offer top_k_kernel(const Problem& problem, Device& /*device*/) {
  const auto* op = problem.as_f32<TopK>();
  if (op == nullptr || problem.epilogue) return {};
  return Step{[op = *op](Binder& binder) { bind_top_k(binder, op); }};
}

const Registered<Kernel> kernels{{"cpu-top-k", top_k_kernel}};

}  // namespace
}  // namespace sprat::cpu
