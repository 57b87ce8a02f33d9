#include "backends/cpu/simd/cells.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/cpu/simd/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/cells.cpp"
#include "backends/cpu/simd/targets.hpp"
// This needs the target.
#include "backends/cpu/simd/elementary-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

template <int64_t N>
using Fixed = std::integral_constant<int64_t, N>;

template <class Count>
HWY_INLINE void repeat(Count count, auto body) {
  if constexpr (std::is_integral_v<Count>) {
    for (int64_t i = 0; i < count; ++i) body(i);
  } else {
    SPRAT_UNROLL for (int64_t i = 0; i < Count::value; ++i) body(i);
  }
}

// One vector of channels of one cell. If the number of lines is fixed, all are owned.
template <class Lines, class Columns, class Count>
struct Taps {
  const CellRow& row;
  int64_t first_column;
  int64_t start;  // Of that column and those channels, in a line.
  Lines lines;
  Columns columns;
  Count count;

  // Calls `visit(line, column, offset)` in row-major order.
  HWY_INLINE void each(auto visit) const {
    repeat(lines, [&](int64_t i) SPRAT_INLINE {
      const CellRow::Line line = row.lines[i];
      repeat(columns, [&](int64_t column) SPRAT_INLINE {
        visit(line, column, line.offset + column * row.dilation * row.pitch + start);
      });
    });
  }
  HWY_INLINE Vector fold(Vector result, auto step) const {
    each([&](auto, int64_t, int64_t offset) SPRAT_INLINE { result = step(result, input(offset)); });
    return result;
  }
  // Adds `share(offset)` to the gradient of each tap.
  HWY_INLINE void spread(auto share) const {
    each([&](CellRow::Line line, int64_t, int64_t offset) SPRAT_INLINE {
      const Vector added = share(offset);
      if (std::is_integral_v<Lines> && !line.is_owned) return;
      store(row.rule.partitions ? added : load(row.gradient + offset, count) + added, row.gradient + offset, count);
    });
  }

  HWY_INLINE Vector input(int64_t offset) const { return load(row.input + offset, count); }
  HWY_INLINE Vector maximum() const {
    return fold(splat(-INFINITY), [](Vector a, Vector b) SPRAT_INLINE { return Max(a, b); });
  }
  HWY_INLINE Vector largest_magnitude() const {
    return fold(zero(), [](Vector a, Vector b) SPRAT_INLINE { return Max(a, Abs(b)); });
  }
  HWY_INLINE Vector weight_in_mean() const {
    return splat(1 / (row.rule.divisor > 0 ? row.rule.divisor : static_cast<float>(lines * columns)));
  }
};

HWY_INLINE Vector integer_power(Vector base, int64_t exponent) {
  Vector power = splat(1);
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) power *= base;
  }
  return power;
}

struct Maximum {
  static HWY_INLINE void pool(const auto& taps, float* pooled) { store(taps.maximum(), pooled, taps.count); }
};

struct Mean {
  static HWY_INLINE void pool(const auto& taps, float* pooled) {
    const Vector sum = taps.fold(zero(), [](Vector a, Vector b) SPRAT_INLINE { return a + b; });
    store(sum * taps.weight_in_mean(), pooled, taps.count);
  }
};

// The first NaN wins, as in the reference.
struct FindMaximum {
  static HWY_INLINE void pool(const auto& taps, float* pooled) {
    const auto number = [&](CellRow::Line line, int64_t column) SPRAT_INLINE {
      const auto pixel = static_cast<int32_t>(line.first_pixel + taps.first_column + column * taps.row.dilation);
      return BitCast(floats, Set(integers, pixel));
    };
    const bool is_empty = taps.lines == 0 || taps.columns == 0;
    Vector winner = is_empty ? BitCast(floats, Set(integers, -1)) : number(taps.row.lines.front(), 0);
    Vector best = splat(-INFINITY);
    taps.each([&](CellRow::Line line, int64_t column, int64_t offset) SPRAT_INLINE {
      const Vector x = taps.input(offset);
      const auto stays = Or(x <= best, IsNaN(best));
      best = IfThenElse(stays, best, x);
      winner = IfThenElse(stays, winner, number(line, column));
    });
    store(winner, pooled, taps.count);
  }
};

struct SpreadMaximum {
  static HWY_INLINE void pool(const auto& taps, const float* pooled) {
    const Vector maximum = taps.maximum();
    Vector left = load(pooled, taps.count);
    taps.spread([&](int64_t offset) SPRAT_INLINE {
      const Vector taken = IfThenElseZero(taps.input(offset) == maximum, left);
      left = Xor(left, taken);
      return taken;
    });
  }
};

struct SpreadMean {
  static HWY_INLINE void pool(const auto& taps, const float* pooled) {
    const Vector share = load(pooled, taps.count) * taps.weight_in_mean();
    taps.spread([&](int64_t) SPRAT_INLINE { return share; });
  }
};

// Both norms take powers of ratios to the largest magnitude, so that none overflows.
struct SpreadLength {
  static HWY_INLINE void pool(const auto& taps, const float* pooled) {
    const Vector scale = splat(1) / Max(taps.largest_magnitude(), splat(std::numeric_limits<float>::min()));
    const Vector total =
        taps.fold(zero(), [&](Vector sum, Vector x) SPRAT_INLINE { return MulAdd(x * scale, x * scale, sum); });
    const Vector share = IfThenZeroElse(total == zero(), load(pooled, taps.count) / Sqrt(total));
    taps.spread([&](int64_t offset) SPRAT_INLINE { return taps.input(offset) * scale * share; });
  }
};

struct SpreadNorm {
  static HWY_INLINE void pool(const auto& taps, const float* pooled) {
    const int64_t p = taps.row.rule.p;
    const Vector largest = taps.largest_magnitude();
    const auto power = [&](Vector x, int64_t by) SPRAT_INLINE { return integer_power(Abs(x) / largest, by); };
    Vector share = load(pooled, taps.count);
    if (p > 1) {
      const Vector total = taps.fold(zero(), [&](Vector sum, Vector x) SPRAT_INLINE { return sum + power(x, p); });
      share *= exp(log(total) * splat(1 / static_cast<float>(p) - 1));
    }
    taps.spread([&](int64_t offset) SPRAT_INLINE {
      const Vector x = taps.input(offset);
      return IfThenZeroElse(x == zero(), share * CopySign(power(x, p - 1), x));
    });
  }
};

// With a `Side`, that is the number of lines, and square cells run in straight code.
template <class Work, int64_t Side>
void pool_cells(const CellRow& given) {
  CellRow row = given;
  const int64_t line_count = std::ssize(row.lines);
  const float* const input = row.input != nullptr ? row.input : row.gradient;
  const float* const gradient = row.gradient != nullptr ? row.gradient : row.input;
  for (const Cell cell : row.cells) {
    int64_t channel = 0;
    const auto pool = [&]<class... Counts>(Counts... counts) SPRAT_INLINE {
      Work::pool(Taps<Counts...>{row, cell.first, cell.first * row.pitch + channel, counts...}, row.pooled + channel);
    };
    const auto pool_vectors = [&](auto lines, auto columns) SPRAT_INLINE {
      for (; channel + lanes <= row.channels; channel += lanes, row.ahead += row.fetched * lanes) {
        prefetch_both(input + row.ahead, gradient + row.ahead, row.fetched * lanes);
        pool(lines, columns, Whole{});
      }
    };
    if constexpr (Side > 0) {
      if (cell.taps == Side) pool_vectors(Fixed<Side>{}, Fixed<Side>{});
    } else {
      if (cell.taps == 3) pool_vectors(line_count, Fixed<3>{});
      if (cell.taps == 2) pool_vectors(line_count, Fixed<2>{});
    }
    pool_vectors(line_count, cell.taps);
    if (channel < row.channels) pool(line_count, cell.taps, row.channels - channel);
    row.pooled += row.pitch;
  }
}

// For work that is so light that the loops around it count.
template <class Work>
void pool_light_cells(const CellRow& row) {
  const auto has_side = [&](int64_t side) {
    return std::ssize(row.lines) == side && row.cells[row.cells.size() / 2].taps == side &&
           row.lines.front().is_owned && row.lines.back().is_owned;
  };
  if (has_side(2)) return pool_cells<Work, 2>(row);
  has_side(3) ? pool_cells<Work, 3>(row) : pool_cells<Work, 0>(row);
}

void pool_row(const CellRow& row) {
  constexpr std::array by_work{pool_cells<Maximum, 0>,       pool_cells<Mean, 0>,
                               pool_cells<FindMaximum, 0>,   pool_light_cells<SpreadMaximum>,
                               pool_light_cells<SpreadMean>, pool_cells<SpreadNorm, 0>};
  if (row.rule.work == CellWork::spread_norm && row.rule.p == 2) return pool_cells<SpreadLength, 0>(row);
  by_work[static_cast<size_t>(row.rule.work)](row);
}

#if HWY_TARGET != HWY_SCALAR  // Highway compiles that target too, but it is never chosen.

// Tiles are filled and emptied four planes at a time, since caches hold few lines that lie a power of two apart.
// A block is four floats: those planes of one pixel. A vector's blocks are four pixels apart.
constexpr int64_t block_pitch = 4 * tile_planes;

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const float* from) {
  if constexpr (hn::MaxLanes(Tag{}) == 4) {
    return LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return Combine(tag, load_blocks(half, from + hn::MaxLanes(half) / 4 * block_pitch), load_blocks(half, from));
  }
}

template <class Tag>
HWY_INLINE void store_blocks(Tag tag, hn::Vec<Tag> v, float* to) {
  if constexpr (hn::MaxLanes(Tag{}) == 4) {
    StoreU(v, tag, to);
  } else {
    const hn::Half<Tag> half;
    store_blocks(half, LowerHalf(half, v), to);
    store_blocks(half, UpperHalf(half, v), to + hn::MaxLanes(half) / 4 * block_pitch);
  }
}

HWY_INLINE void transpose_blocks(Vector (&v)[4]) {
  SPRAT_UNROLL for (int round = 0; round < 2; ++round) {
    const Vector woven[]{InterleaveLower(floats, v[0], v[2]), InterleaveUpper(floats, v[0], v[2]),
                         InterleaveLower(floats, v[1], v[3]), InterleaveUpper(floats, v[1], v[3])};
    SPRAT_UNROLL for (int i = 0; i < 4; ++i) v[i] = woven[i];
  }
}

// Calls `move(four planes, pixel, their blocks, count)` for each vector of pixels.
HWY_INLINE void for_blocks(Planes planes, float* tile, auto move) {
  constexpr int64_t pixels_in_l1 = 256;
  for (int64_t start = 0; start < planes.pixels; start += pixels_in_l1) {
    for (int64_t channel = 0; channel < planes.tile_channels(); channel += 4) {
      std::array<float*, 4> four{};
      SPRAT_UNROLL for (int i = 0; i < 4; ++i) {
        four[i] = planes.first + std::min(channel + i, planes.count - 1) * planes.pitch + start;
      }
      for_vectors(std::min(pixels_in_l1, planes.pixels - start), [&](int64_t pixel, auto count) SPRAT_INLINE {
        move(four, pixel, tile + (start + pixel) * tile_planes + channel, count);
      });
    }
  }
}

void fill_tile(const Planes& planes, float* tile) {
  for_blocks(planes, tile, [](const auto& four, int64_t pixel, float* blocks, auto count) SPRAT_INLINE {
    Vector v[4];
    SPRAT_UNROLL for (int i = 0; i < 4; ++i) v[i] = load(four[i] + pixel, count);
    transpose_blocks(v);
    SPRAT_UNROLL for (int i = 0; i < 4; ++i) store_blocks(floats, v[i], blocks + i * tile_planes);
  });
}

void empty_tile(const Planes& planes, float* tile) {
  for_blocks(planes, tile, [](const auto& four, int64_t pixel, const float* blocks, auto count) SPRAT_INLINE {
    Vector v[4];
    SPRAT_UNROLL for (int i = 0; i < 4; ++i) v[i] = load_blocks(floats, blocks + i * tile_planes);
    transpose_blocks(v);
    SPRAT_UNROLL for (int i = 0; i < 4; ++i) store(v[i], four[i] + pixel, count);
  });
}

constexpr CellLeaves leaves{pool_row, fill_tile, empty_tile};

#endif

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::CellLeaves& sprat::cpu::cell_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
