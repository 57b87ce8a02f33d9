#include "backends/cpu/simd/byte_sums.hpp"

#include <bit>
#include <cstring>

#include "backends/executor.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_sums.cpp"
#include "backends/cpu/simd/targets.hpp"
// It needs the above.
#include "backends/cpu/simd/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

using Shorts = hn::Vec<decltype(shorts)>;

// Sums leave registers for a row of the panel, a broadcast and a product.
constexpr int most_vectors = registers / 8;
constexpr int tile_rows(int vectors) { return std::min(8, (registers - vectors - 2) / vectors); }

HWY_INLINE Sums splat_word(const float* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return Set(integers, word);
}

HWY_INLINE Shorts pairs_of(Sums x, Sums weights) {
  return SatWidenMulPairwiseAdd(shorts, BitCast(bytes, x), BitCast(hn::ScalableTag<int8_t>(), weights));
}

// Keeps the sum in its own register. Left to itself, GCC computes all of a step's products first, and spills them.
HWY_INLINE void add_to(Shorts& sums, Shorts more) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm volatile("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(more.raw));
#else
  sums += more;
#endif
}

// Calls `each(row, vector, x, weights)` for one word of the depth.
template <int Rows, int Vectors, class Each>
HWY_INLINE void step(const float* const (&left)[Rows], int64_t k, const int32_t* right, Each each) {
  Sums weights[Vectors];
  SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = LoadU(integers, right + v * lanes);
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    const Sums x = splat_word(left[r] + k);
    SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) each(r, v, x, weights[v]);
  }
}

// Calls `add(left, first word, end, weights)` for each segment of a tile, and then for each extra row of weights.
template <int Rows, int Vectors, class Add>
HWY_INLINE void for_stretches(const ByteStrip& strip, int64_t row, Add add) {
  const RowTable& table = strip.left;
  const BytePanel& panel = strip.panel;
  for (int64_t i = 0; i < table.segments + panel.extras; ++i) {
    int64_t segment = i;
    Interval words{0, table.depth};
    const int32_t* right = panel.words + i * table.depth * Vectors * lanes;
    if (const int64_t extra = i - table.segments; extra >= 0) {
      // The places may come from a file.
      segment = std::min<int64_t>(panel.extra_places[extra].segment, table.segments - 1);
      words = Interval{0, 1}.shifted(std::min<int64_t>(panel.extra_places[extra].word, table.depth - 1));
      right = panel.extra_words + extra * Vectors * lanes;
    }
    const float* left[Rows];
    SPRAT_UNROLL for (int r = 0; r < Rows; ++r) left[r] = table.starts[segment * table.rows + row + r];
    add(left, table.skip + words.begin, table.skip + words.end, right);
  }
}

template <int Rows, int Vectors>
HWY_INLINE void sum_with_vnni(const ByteStrip& strip, int64_t row, const int32_t* start, int32_t* target,
                              const char* ahead) {
  Sums sums[Rows][Vectors];
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = Load(integers, start + i % Vectors * lanes);
  }
  const auto add = [&](int r, int v, Sums x, Sums weights) SPRAT_INLINE { add_quads(sums[r][v], x, weights); };
  const int64_t ahead_step = strip.ahead_step;
  for_stretches<Rows, Vectors>(strip, row, [&](auto& left, int64_t k, int64_t end, const int32_t* right) SPRAT_INLINE {
    do {
      prefetch_to_l2(ahead += ahead_step);
      step<Rows, Vectors>(left, k, right, add);
      right += Vectors * lanes;
    } while (++k < end);
  });
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    Store(sums[i / Vectors][i % Vectors], integers, target + i * lanes);
  }
}

// The registers hold sums of 16 bits, which go to those of 32 in memory after each run.
template <int Rows, int Vectors>
HWY_INLINE void sum_in_runs(const ByteStrip& strip, int64_t row, const int32_t* start, int32_t* target,
                            const char* ahead) {
  const int64_t run = strip.panel.run;
  const int64_t ahead_step = strip.ahead_step * run;
  const auto* origins = reinterpret_cast<const int32_t*>(strip.panel.origins);
  const int32_t* so_far = start;
  for_stretches<Rows, Vectors>(strip, row, [&](auto& left, int64_t k, int64_t end, const int32_t* right) SPRAT_INLINE {
    do {
      prefetch_to_l2(ahead += ahead_step);
      const int64_t last = std::min(k + run, end);
      Shorts parts[Rows][Vectors];
      step<Rows, Vectors>(left, k, right, [&](int r, int v, Sums x, Sums weights) SPRAT_INLINE {
        add_to(parts[r][v] = pairs_of(x, weights), BitCast(shorts, LoadU(integers, origins + v * lanes)));
      });
      for (right += Vectors * lanes; ++k < last; right += Vectors * lanes) {
        step<Rows, Vectors>(left, k, right, [&](int r, int v, Sums x, Sums weights) SPRAT_INLINE {
          add_to(parts[r][v], pairs_of(x, weights));
        });
        asm("" : "+r"(k), "+r"(right));  // Or GCC works out their last values anew, at more cost than this short loop.
      }
      const Shorts ones = Set(shorts, 1);
      SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
        const Sums whole = WidenMulPairwiseAdd(integers, parts[i / Vectors][i % Vectors], ones);
        Store(Load(integers, so_far + i * lanes) + whole, integers, target + i * lanes);
      }
      so_far = target;
      origins += Vectors * lanes;
    } while (k < end);
  });
}

// `tiles` tiles of `height` rows.
template <bool Vnni, int Rows, int Vectors>
HWY_NOINLINE void sum_tiles(const ByteStrip& strip, const int32_t* start, int64_t row, int64_t height, int64_t tiles,
                            const char* ahead) {
  if constexpr (Rows > 1) {
    if (height < Rows) return sum_tiles<Vnni, Rows - 1, Vectors>(strip, start, row, height, tiles, ahead);
  }
  for (; tiles > 0; --tiles, row += Rows, ahead += strip.left.segments * strip.left.depth * strip.ahead_step) {
    int32_t* target = strip.sums + row * Vectors * lanes;
    if constexpr (Vnni) sum_with_vnni<Rows, Vectors>(strip, strip.first_row + row, start, target, ahead);
    if constexpr (!Vnni) sum_in_runs<Rows, Vectors>(strip, strip.first_row + row, start, target, ahead);
  }
}

// The rows are shared evenly among as few tiles as hold them.
template <bool Vnni, int Vectors>
void multiply(const ByteStrip& strip) {
  constexpr int rows = tile_rows(Vectors);
  HWY_ALIGN int32_t start[rows * Vectors * lanes];
  SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Sums own =
        LoadU(integers, strip.panel.column_sums + v * lanes) * Set(integers, (Vnni ? 0 : 128) - strip.zero);
    SPRAT_UNROLL for (int r = 0; r < (Vnni ? 1 : rows); ++r) Store(own, integers, start + (r * Vectors + v) * lanes);
  }
  const int64_t tiles = divide_up(strip.rows, rows);
  const int64_t height = tiles * rows == strip.rows ? rows : divide_up(strip.rows, tiles);
  const int64_t full = strip.rows - tiles * (height - 1);
  sum_tiles<Vnni, rows, Vectors>(strip, start, 0, height, full, strip.ahead);
  if (full == tiles) return;
  sum_tiles<Vnni, rows, Vectors>(strip, start, full * height, height - 1, tiles - full,
                                 strip.ahead + full * strip.left.segments * strip.left.depth * strip.ahead_step);
}

// Turns four vectors of bytes into four of words, each of which holds one byte of each.
template <int Vectors>
HWY_INLINE void store_interleaved(const Bytes (&rows)[4], int32_t* target) {
  const Shorts low[2] = {BitCast(shorts, InterleaveLower(bytes, rows[0], rows[1])),
                         BitCast(shorts, InterleaveUpper(bytes, rows[0], rows[1]))};
  const Shorts high[2] = {BitCast(shorts, InterleaveLower(bytes, rows[2], rows[3])),
                          BitCast(shorts, InterleaveUpper(bytes, rows[2], rows[3]))};
  SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Shorts words = v % 2 == 0 ? InterleaveLower(shorts, low[v / 2], high[v / 2])
                                    : InterleaveUpper(shorts, low[v / 2], high[v / 2]);
    Store(BitCast(integers, words), integers, target + v * lanes);
  }
}

// Writes the words of `Rows` lines under these pixels, which may be pads. Without VNNI, zeros widen each byte.
template <bool Vnni, int Vectors, int Rows>
HWY_INLINE void stage(const ByteDepthwiseRow& row, const uint8_t* const* given, Interval pixels, int32_t* target) {
  HWY_ALIGN uint8_t pad[4 * lanes];
  Store(Set(bytes, row.zero), bytes, pad);
  const Interval inside{std::clamp<int64_t>(0, pixels.begin, pixels.end),
                        std::clamp(row.input_width, pixels.begin, pixels.end)};
  const Sums pad_word = Set(integers, static_cast<int32_t>(row.zero * (Vnni ? 0x01010101U : 0x00010001U)));
  const auto write_pads = [&](int64_t count) SPRAT_INLINE {
    for (int64_t i = 0; i < count * Vectors; ++i, target += lanes) Store(pad_word, integers, target);
  };
  const auto write_inside = [&](auto load_bytes) SPRAT_INLINE {
    const uint8_t* lines[Rows];
    int64_t pitches[Rows];
    SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
      pitches[r] = given[r] != nullptr ? row.pixel_pitch : 0;
      lines[r] = given[r] != nullptr ? given[r] + row.channel + inside.begin * row.pixel_pitch : pad;
    }
    for (int64_t left = inside.size(); left > 0; --left, target += Vectors * lanes) {
      Bytes rows[4] = {Zero(bytes), Zero(bytes), Zero(bytes), Zero(bytes)};
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
        rows[Vnni ? r : 2 * r] = transposed_lanes<lanes / 4>(load_bytes(lines[r]));
        lines[r] += pitches[r];
      }
      store_interleaved<Vectors>(rows, target);
    }
  };
  write_pads(inside.begin - pixels.begin);
  if (Vectors != 3 && row.channels == Vectors * lanes) {
    const hn::CappedTag<uint8_t, std::bit_ceil(unsigned{Vectors}) * lanes> part;
    write_inside([&](const uint8_t* from) SPRAT_INLINE { return ResizeBitCast(bytes, LoadU(part, from)); });
  } else {
    write_inside([count = row.channels](const uint8_t* from) SPRAT_INLINE { return LoadN(bytes, from, count); });
  }
  write_pads(pixels.end - inside.end);
}

template <bool Vnni, int Vectors, int Rows = Vnni ? 4 : 2>
HWY_INLINE void stage_stack(const ByteDepthwiseRow& row, int64_t first, Interval pixels, int32_t* target) {
  if constexpr (Rows > 1) {
    if (row.rows - first < Rows) return stage_stack<Vnni, Vectors, Rows - 1>(row, first, pixels, target);
  }
  stage<Vnni, Vectors, Rows>(row, row.lines + first, pixels, target);
}

template <bool Vnni, int Vectors>
void depthwise(const ByteDepthwiseRow& given) {
  constexpr int64_t stack = Vnni ? 4 : 2;
  constexpr int tile = ByteSumLeaves::depthwise_tile;
  constexpr int64_t pitch = Vectors * lanes;
  const ByteDepthwiseRow row = given;
  const auto [taps, stride, dilation, pad] = row.window;
  const int64_t stacks = divide_up(row.rows, stack);
  const int64_t covered = (row.width - 1) * stride + (taps - 1) * dilation + 1;
  for (int64_t s = 0; s < stacks; ++s) {
    stage_stack<Vnni, Vectors>(row, s * stack, {-pad, covered - pad}, row.staged + s * covered * pitch);
  }
  for (int v = 0; v < Vectors; ++v) {
    const int32_t* own = row.weights + v * (1 + stacks * taps) * lanes;
    const Sums start = LoadU(integers, own) * Set(integers, -row.zero);
    for (int64_t pixel = 0; pixel < row.width; pixel += tile) {
      Sums sums[tile];
      SPRAT_UNROLL for (Sums& sum : sums) sum = start;
      const int32_t* weights = own;
      for (int64_t s = 0; s < stacks; ++s) {
        const int32_t* words = row.staged + (s * covered + pixel * stride) * pitch + v * lanes;
        for (int64_t t = 0; t < taps; ++t, words += dilation * pitch) {
          const Sums tap = LoadU(integers, weights += lanes);
          SPRAT_UNROLL for (int p = 0; p < tile; ++p) {
            const Sums x = Load(integers, words + p * stride * pitch);
            if constexpr (Vnni) add_quads(sums[p], x, tap);
            if constexpr (!Vnni) sums[p] += WidenMulPairwiseAdd(integers, BitCast(shorts, x), BitCast(shorts, tap));
          }
        }
      }
      SPRAT_UNROLL for (int p = 0; p < tile; ++p) Store(sums[p], integers, row.sums + (pixel + p) * pitch + v * lanes);
    }
  }
}

template <bool Vnni>
constexpr ByteSumLeaves::ByVectors<ByteStrip> products() {
  return []<int... Fewer>(std::integer_sequence<int, Fewer...> /*vectors*/) {
    return ByteSumLeaves::ByVectors<ByteStrip>{multiply<Vnni, Fewer + 1>...};
  }(std::make_integer_sequence<int, most_vectors>());
}

template <bool Vnni>
constexpr ByteSumLeaves::ByVectors<ByteDepthwiseRow> filters() {
  return {depthwise<Vnni, 1>, depthwise<Vnni, 2>, depthwise<Vnni, 3>, depthwise<Vnni, 4>};
}

constexpr ByteSumLeaves leaves{most_vectors,      {tile_rows(1), tile_rows(2), tile_rows(3), tile_rows(4)},
                               products<false>(), products<may_have_vnni>(),
                               filters<false>(),  filters<may_have_vnni>()};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::ByteSumLeaves& sprat::cpu::byte_sum_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
