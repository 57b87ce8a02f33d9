#include "backends/cpu/simd/gemm.hpp"

#include "backends/cpu/simd/bfloat.hpp"
#include "backends/executor.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/gemm.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// As many as leave registers for a row of the panel and one broadcast, and general registers for their pointers.
constexpr int tile_rows(int vectors) { return std::min(8, (registers - vectors - 1) / vectors); }

// What each float of the operands holds. Only AVX-512 has leaves for the second.
enum class Holds : uint8_t { f32, two_bf16 };

template <Holds What>
HWY_INLINE void add_products(Vector& sum, Vector a, Vector b) {
  if constexpr (What == Holds::f32) {
    add_product(sum, a, b);
  } else {
#if HWY_TARGET == HWY_AVX3
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
  }
}

// Two bf16 may look like a subnormal float, which a host can make equal to zero.
template <Holds What>
HWY_INLINE auto is_not_zero(Vector x) {
  return What == Holds::f32 ? Not(x == zero()) : RebindMask(floats, BitCast(integers, x) != Zero(integers));
}

template <int Rows, int Vectors>
HWY_INLINE void start_tile(Vector (&sums)[Rows][Vectors], const float* earlier, int64_t row) {
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = zero();
  if (earlier == nullptr) return;
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = load(earlier + (row * Vectors + i) * lanes);
  }
}

// For every four steps of the depth. Wide vectors use up weights faster, and leave more time between loads.
constexpr int64_t most_lines_ahead = lanes == 16 ? 8 : 2;

// Meanwhile it fetches from `ahead` on, `ahead_step` bytes for every four steps of the depth, in `Lines` lines or more.
template <Holds What, int Rows, int Vectors, int Lines = 2>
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
        SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) add_products<What>(sums[r][v], x, weights[v]);
      }
      right += width;
    };
    int64_t k = strip.left.skip;
    const int64_t end = k + strip.left.depth;
    for (; k + 4 <= end; k += 4, ahead += ahead_step) {
      SPRAT_UNROLL for (int64_t line = 0; line < Lines; ++line) prefetch_to_l2(ahead + 64 * line);
      const int64_t bytes = Lines > 1 ? std::min(ahead_step, 64 * most_lines_ahead) : 0;
      for (int64_t byte = int64_t{64} * Lines; byte < bytes; byte += 64) prefetch_to_l2(ahead + byte);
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

template <Holds What, int Rows, int Vectors>
HWY_NOINLINE void multiply_few_rows(const Strip& strip, int64_t row, int64_t count, const char* ahead,
                                    int64_t ahead_step) {
  if constexpr (Rows > 1) {
    if (count < Rows) return multiply_few_rows<What, Rows - 1, Vectors>(strip, row, count, ahead, ahead_step);
  }
  multiply_tile<What, Rows, Vectors>(strip, row, ahead, ahead_step);
}

// Weights lie in the order of their use, so each tile fetches its share of what follows this strip's.
template <Holds What, int Vectors>
void multiply(const Strip& strip) {
  constexpr int rows = tile_rows(Vectors);
  constexpr int64_t row_bytes = Vectors * lanes * sizeof(float);
  const int64_t depth = strip.left.segments * strip.left.depth;
  const int64_t tiles = std::max<int64_t>(divide_up(strip.left.rows, rows), 1);
  // A few tiles cannot fetch it all. Skipping lines would then confuse the processor's own prefetcher.
  const int64_t ahead_step = std::min<int64_t>(divide_up(4 * row_bytes, tiles), tiles > 1 ? 64 * most_lines_ahead : 64);
  const char* ahead = reinterpret_cast<const char*>(strip.panel) + depth * row_bytes;
  // A tile of a row or two would wait on latency, so it shares the rows of the one before.
  const int64_t odd = strip.left.rows % rows;
  const int64_t last = odd > 0 && odd < rows - 1 && strip.left.rows > rows ? rows + odd : odd;
  int64_t row = 0;
  for (; row < strip.left.rows - last; row += rows, ahead += depth / 4 * ahead_step) {
    if (ahead_step <= 64) [[likely]] {
      multiply_tile<What, rows, Vectors, 1>(strip, row, ahead, ahead_step);
    } else {
      multiply_few_rows<What, rows, Vectors>(strip, row, rows, ahead, ahead_step);
    }
  }
  if (last > rows) {
    multiply_few_rows<What, rows - 1, Vectors>(strip, row, last / 2, ahead, ahead_step);
    row += last / 2;
    ahead += depth / 4 * ahead_step;
  }
  if (last > 0) multiply_few_rows<What, rows - 1, Vectors>(strip, row, strip.left.rows - row, ahead, ahead_step);
}

template <Holds What, int Rows>
void list(const RowTable& given, int32_t panel_width, const Lists& into) {
  const RowTable left = given;
  const Lists lists = into;
  const auto first_offsets = Iota(integers, 0) * Set(integers, panel_width);
  int64_t end = lists.ends[-1];
  for (int64_t row = 0; row < left.rows; row += Rows) {
    for (int64_t segment = 0; segment < left.segments; ++segment) {
      // The last row stands in for those that a last tile lacks.
      const float* starts[Rows];
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
        starts[r] = left.starts[segment * left.rows + std::min(row + r, left.rows - 1)] + left.skip;
      }
      auto offsets = first_offsets + Set(integers, segment * left.depth * panel_width);
      for_vectors(left.depth, [&](int64_t k, auto count) SPRAT_INLINE {
        Vector x[Rows];
        Vector bits = zero();
        SPRAT_UNROLL for (int r = 0; r < Rows; ++r) bits = Or(bits, x[r] = load(starts[r] + k, count));
        const auto kept = is_not_zero<What>(bits);
        const auto packed_offsets = Compress(offsets, RebindMask(integers, kept));
        SPRAT_UNROLL for (int r = 0; r < Rows; ++r) x[r] = Compress(x[r], kept);
        StoreU(packed_offsets, integers, lists.offsets + end);
        SPRAT_UNROLL for (int r = 0; r < Rows; ++r) store(x[r], lists.values + r * lists.values_pitch + end);
        end += CountTrue(floats, kept);
        offsets += Set(integers, panel_width * lanes);
      });
    }
    lists.ends[row / Rows] = static_cast<int32_t>(end);
  }
}

// It adds the same products in the same order as `multiply`, but for those that are zero.
template <Holds What, int Rows, int Vectors, int Panels>
void multiply_sparse(const SparseStrip& strip) {
  constexpr int64_t line = 64 / sizeof(float);
  constexpr int across = Panels * Vectors;
  const float* panels[Panels];
  SPRAT_UNROLL for (int p = 0; p < Panels; ++p) panels[p] = strip.panel + p * strip.panel_pitch;
  const float* values[Rows];
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) values[r] = strip.left.values + r * strip.left.values_pitch;
  // Each tile fetches its share of the next stretch, unless so few would only stream.
  const int64_t tiles = divide_up(strip.rows, Rows);
  const int64_t lines_a_tile = tiles < 4 ? 0 : divide_up(strip.stretch_floats / line, tiles);
  int64_t ahead = strip.stretch_floats;

  int64_t entry = strip.left.ends[-1];
  for (int64_t tile = 0; tile < tiles; ++tile) {
    Vector sums[Rows][across];
    start_tile(sums, strip.earlier_sums, tile * Rows);
    for (int64_t i = 0; i < lines_a_tile; ++i, ahead += line) {
      SPRAT_UNROLL for (int p = 0; p < Panels; ++p) prefetch_to_l2(panels[p] + ahead);
    }
    for (const int64_t end = strip.left.ends[tile]; entry < end; ++entry) {
      const int64_t offset = strip.left.offsets[entry];
      Vector x[Rows];
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) x[r] = splat(values[r][entry]);
      SPRAT_UNROLL for (int v = 0; v < across; ++v) {
        const Vector weights = load(panels[v / Vectors] + offset + v % Vectors * lanes);
        SPRAT_UNROLL for (int r = 0; r < Rows; ++r) add_products<What>(sums[r][v], x[r], weights);
      }
    }
    if (float* to = strip.unfinished_sums) {
      SPRAT_UNROLL for (int i = 0; i < Rows * across; ++i) {
        store(sums[i / across][i % across], to + (tile * Rows * across + i) * lanes);
      }
    } else {
      finish_tile(sums, strip.finish, tile * Rows, 0, std::max<int64_t>(strip.rows - tile * Rows, 1));
    }
  }
}

template <Holds What, int Rows, int Vectors>
constexpr GemmLeaves::SparseLeaves sparse_leaves() {
  constexpr int most_sums = Rows == 1 || registers == 16 ? GemmLeaves::max_sparse_vectors : 16;
  return []<size_t... Fewer>(std::index_sequence<Fewer...> /*panels*/) {
    return GemmLeaves::SparseLeaves{multiply_sparse<What, Rows, Vectors, Fewer + 1>...};
  }(std::make_index_sequence<Vectors == 1 ? 0 : most_sums / Rows / Vectors>());
}

template <Holds What, int Vectors>
constexpr GemmLeaves::Width width_leaves() {
  if constexpr (tile_rows(Vectors) < 4 || (What == Holds::two_bf16 && lanes < 16)) {
    return {};
  } else {
    return {tile_rows(Vectors),
            multiply<What, Vectors>,
            {sparse_leaves<What, 1, Vectors>(), sparse_leaves<What, 2, Vectors>()}};
  }
}

template <Holds What>
constexpr GemmLeaves leaves_for{
    lanes,
    {width_leaves<What, 1>(), width_leaves<What, 2>(), width_leaves<What, 3>(), width_leaves<What, 4>()},
    {list<What, 1>, list<What, 2>}};

constexpr std::pair leaves{leaves_for<Holds::f32>, leaves_for<Holds::two_bf16>};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::GemmLeaves& sprat::cpu::gemm_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa).first; }
const sprat::cpu::GemmLeaves& sprat::cpu::bfloat_gemm_leaves() { return SPRAT_LEAVES_FOR(Isa::avx512).second; }
#endif
