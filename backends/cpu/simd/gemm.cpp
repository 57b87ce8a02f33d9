#include "backends/cpu/simd/gemm.hpp"

#include "backends/executor.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/gemm.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// As many as leave registers for a row of the panel and one broadcast, and general registers for their pointers.
constexpr int tile_rows(int vectors) { return std::min(8, (registers - vectors - 1) / vectors); }

template <int Rows, int Vectors>
HWY_INLINE void start_tile(Vector (&sums)[Rows][Vectors], const float* earlier, int64_t row) {
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = zero();
  if (earlier == nullptr) return;
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = load(earlier + (row * Vectors + i) * lanes);
  }
}

// Meanwhile it fetches from `ahead` on, `ahead_step` bytes for every four steps of the depth.
template <int Rows, int Vectors>
HWY_INLINE void multiply_tile(const Strip& strip, int64_t row, const char* ahead, int64_t ahead_step) {
  constexpr int64_t width = Vectors * lanes;
  Vector sums[Rows][Vectors];

  start_tile(sums, strip.earlier_sums, row);
  const float* right = strip.panel;
  const float* const* starts = strip.left.starts + row;
  for (int64_t segment = strip.left.segments; segment > 0; --segment, starts += strip.left.rows) {
    const float* left[Rows];
    SPRAT_UNROLL for (int r = 0; r < Rows; ++r) left[r] = starts[r];
    const auto step = [&](int64_t k) SPRAT_INLINE {
      Vector weights[Vectors];
      SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load(right + v * lanes);
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vector x = splat(left[r][k]);
        SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) add_product(sums[r][v], x, weights[v]);
      }
      right += width;
    };
    int64_t k = strip.left.skip;
    const int64_t end = k + strip.left.depth;
    for (; k + 4 <= end; k += 4, ahead += ahead_step) {
      prefetch_to_l2(ahead);
      SPRAT_UNROLL for (int i = 0; i < 4; ++i) step(k + i);
    }
    for (; k < end; ++k) step(k);
  }
  if (strip.columns == width) [[likely]] {
    finish_tile(sums, strip.finish, row, 0);
  } else {
    finish_tile(sums, strip.finish, row, 0, Rows, strip.columns - (width - lanes));
  }
}

template <int Rows, int Vectors>
HWY_NOINLINE void multiply_few_rows(const Strip& strip, int64_t row, int64_t count, const char* ahead,
                                    int64_t ahead_step) {
  if constexpr (Rows > 1) {
    if (count < Rows) return multiply_few_rows<Rows - 1, Vectors>(strip, row, count, ahead, ahead_step);
  }
  multiply_tile<Rows, Vectors>(strip, row, ahead, ahead_step);
}

// Weights lie in the order of their use, so each tile fetches its share of what follows this strip's.
template <int Vectors>
void multiply(const Strip& strip) {
  constexpr int rows = tile_rows(Vectors);
  constexpr int64_t row_bytes = Vectors * lanes * sizeof(float);
  const int64_t depth = strip.left.segments * strip.left.depth;
  const int64_t tiles = std::max<int64_t>(divide_up(strip.left.rows, rows), 1);
  // A few tiles cannot fetch it all. Skipping lines would then confuse the processor's own prefetcher.
  const int64_t ahead_step = std::min<int64_t>(4 * row_bytes / tiles + 1, 64);
  const char* ahead = reinterpret_cast<const char*>(strip.panel) + depth * row_bytes;
  // A tile of a row or two would wait on latency, so it shares the rows of the one before.
  const int64_t odd = strip.left.rows % rows;
  const int64_t last = odd > 0 && odd < rows - 1 && strip.left.rows > rows ? rows + odd : odd;
  int64_t row = 0;
  for (; row < strip.left.rows - last; row += rows, ahead += depth / 4 * ahead_step) {
    multiply_tile<rows, Vectors>(strip, row, ahead, ahead_step);
  }
  if (last > rows) {
    multiply_few_rows<rows - 1, Vectors>(strip, row, last / 2, ahead, ahead_step);
    row += last / 2;
    ahead += depth / 4 * ahead_step;
  }
  if (last > 0) multiply_few_rows<rows - 1, Vectors>(strip, row, strip.left.rows - row, ahead, ahead_step);
}

void list_entries(const RowTable& left, int32_t panel_width, const Entries& entries) {
  const auto first_offsets = Iota(integers, 0) * Set(integers, panel_width);
  const auto offset_step = Set(integers, panel_width * lanes);
  float* values = entries.values;
  int32_t* offsets = entries.offsets;
  int64_t end = entries.ends[-1];
  for (int64_t row = 0; row < left.rows; ++row) {
    const float* start = left.starts[row] + left.skip;
    auto positions = first_offsets;
    for_vectors(left.depth, [&](int64_t k, auto count) SPRAT_INLINE {
      const Vector x = load(start + k, count);
      const auto kept = Not(x == zero());
      store(Compress(x, kept), values + end);
      StoreU(Compress(positions, RebindMask(integers, kept)), integers, offsets + end);
      end += CountTrue(floats, kept);
      positions += offset_step;
    });
    entries.ends[row] = static_cast<int32_t>(end);
  }
}

// One row at a time, against a stretch that stays in L1. It adds the same products in the same order as `multiply`.
template <int Vectors, int Panels>
void multiply_sparse(const SparseStrip& strip) {
  constexpr int64_t line = 64 / sizeof(float);
  const float* panels[Panels];
  SPRAT_UNROLL for (int p = 0; p < Panels; ++p) panels[p] = strip.panel + p * strip.panel_pitch;
  const bool streams = strip.rows < SparseStrip::few_rows;
  const int64_t lines_a_row = streams ? 0 : divide_up(strip.stretch_floats / line, strip.rows);
  int64_t ahead = strip.stretch_floats;
  int64_t entry = strip.left.ends[-1];
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t i = 0; i < lines_a_row; ++i, ahead += line) {
      SPRAT_UNROLL for (int p = 0; p < Panels; ++p) prefetch_to_l2(panels[p] + ahead);
    }
    Vector sums[1][Panels * Vectors];
    start_tile(sums, strip.earlier_sums, row);
    for (const int64_t end = strip.left.ends[row]; entry < end; ++entry) {
      const Vector x = splat(strip.left.values[entry]);
      const int64_t offset = strip.left.offsets[entry];
      SPRAT_UNROLL for (int i = 0; i < Panels * Vectors; ++i) {
        sums[0][i] = MulAdd(x, load(panels[i / Vectors] + offset + i % Vectors * lanes), sums[0][i]);
      }
    }
    finish_tile(sums, strip.finish, row, 0);
  }
}

template <int Vectors, size_t... Fewer>
constexpr GemmLeaves::Width width_leaves(std::index_sequence<Fewer...> /*panels*/) {
  return {tile_rows(Vectors), multiply<Vectors>, {multiply_sparse<Vectors, Fewer + 1>...}};
}

template <int Vectors>
constexpr GemmLeaves::Width width_leaves() {
  if constexpr (tile_rows(Vectors) < 4) {
    return {};
  } else {
    return width_leaves<Vectors>(
        std::make_index_sequence<Vectors == 1 ? 0 : GemmLeaves::max_sparse_vectors / Vectors>());
  }
}

constexpr GemmLeaves leaves{
    lanes, {width_leaves<1>(), width_leaves<2>(), width_leaves<3>(), width_leaves<4>()}, list_entries};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::GemmLeaves& sprat::cpu::gemm_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
