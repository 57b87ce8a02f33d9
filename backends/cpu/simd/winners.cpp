#include "backends/cpu/simd/winners.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/simd/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winners.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR  // Highway compiles that target too, but it is never chosen.

using Integers = hn::Vec<decltype(integers)>;

struct Best {
  Vector value;
  Integers place;

  // On a tie, this one stays.
  HWY_INLINE void take(const Best& later) {
    place = IfThenElse(RebindMask(integers, later.value > value), later.place, place);
    value = Max(value, later.value);
  }
};

// Even lanes get the first half of the windows and odd lanes the second, since a blend is cheaper than a shuffle.
template <int Stride>
HWY_INLINE Vector load_taps(const float* first) {
  return Stride == 1 ? load(first) : OddEven(load(first + lanes - 1), load(first));
}

// How far each lane's window lies from the first.
template <int Stride>
HWY_INLINE Integers lane_columns() {
  const Integers lane = Iota(integers, 0);
  return Stride == 1 ? lane : OddEven(lane + Set(integers, lanes - 1), lane);
}

template <int Stride>
HWY_INLINE Integers in_window_order(Integers v) {
  if constexpr (Stride == 1) return v;
  const Integers doubled = hn::ShiftLeft<1>(Iota(integers, 0));
  const Integers wrapped = IfThenElse(doubled < Set(integers, lanes), doubled, doubled - Set(integers, lanes - 1));
  return TableLookupLanes(v, IndicesFromVec(integers, wrapped));
}

// Each of the two passes over the windows fetches half of what is due.
HWY_INLINE void fetch(const WinnerRows& rows, int64_t& ahead, int64_t windows) {
  prefetch_both(rows.input + ahead, rows.gradient + ahead, rows.fetched * windows / 2);
  ahead += rows.fetched * windows / 2;
}

// One vector of windows, in every row. With 0 as `Taps`, there may be any number.
template <int Taps, int Stride>
HWY_INLINE void find_winners(const WinnerRows& rows, int32_t window, int64_t& ahead) {
  const int32_t taps = Taps > 0 ? Taps : rows.taps;
  const int32_t start = window * Stride - rows.pad;
  const Integers starts = lane_columns<Stride>() + Set(integers, start);
  const auto column = [&](int32_t tap) SPRAT_INLINE { return starts + Set(integers, tap * rows.dilation); };
  const auto is_outside = [&](int32_t tap) SPRAT_INLINE {
    return Or(column(tap) < Zero(integers), column(tap) > Set(integers, rows.width - 1));
  };
  Integers first_inside = starts;
  for (int32_t tap = taps - 1; tap >= 0; --tap) first_inside = IfThenElse(is_outside(tap), first_inside, column(tap));

  const auto best_in = [&](int32_t line) SPRAT_INLINE {
    const auto tap_at = [&](int32_t tap) SPRAT_INLINE {
      const Vector limit = IfThenElse(RebindMask(floats, is_outside(tap)), splat(-INFINITY), splat(INFINITY));
      return at_most(limit, load_taps<Stride>(rows.input + line + start + int64_t{tap} * rows.dilation));
    };
    Best best{tap_at(0), first_inside};
    if constexpr (Taps > 0) {
      SPRAT_UNROLL for (int32_t tap = 1; tap < Taps; ++tap) best.take({tap_at(tap), column(tap)});
    } else {
      for (int32_t tap = 1; tap < taps; ++tap) best.take({tap_at(tap), column(tap)});
    }
    return Best{best.value, best.place + Set(integers, line)};
  };

  // A row often starts on the line on which the one before it ended.
  int32_t last_line = -1;
  Best in_last{zero(), starts};
  int32_t* winners = rows.winners + window;
  for (size_t row = 0; row + 1 < rows.row_bounds.size(); ++row, winners += rows.windows) {
    fetch(rows, ahead, lanes);
    const std::span lines(rows.lines + rows.row_bounds[row], rows.lines + rows.row_bounds[row + 1]);
    if (lines.front() != last_line) in_last = best_in(lines.front());
    Best best = in_last;
    for (const int32_t line : lines.subspan(1)) best.take(in_last = best_in(line));
    last_line = lines.back();
    StoreU(in_window_order<Stride>(best.place), integers, winners);
  }
}

template <int Taps, int Stride>
void spread_to_winners(const WinnerRows& given) {
  const WinnerRows rows = given;
  int64_t ahead = rows.ahead;
  // From the last, so that what it writes past a row's end is overwritten.
  for (int32_t window = (rows.windows - 1) / lanes * lanes; window >= 0; window -= lanes) {
    find_winners<Taps, Stride>(rows, window, ahead);
  }
  std::ranges::fill(rows.uncleared, 0.0F);
  const auto add = [&](int64_t i) SPRAT_INLINE { rows.gradient[rows.winners[i]] += rows.pooled[i]; };
  constexpr int64_t unrolled = 16;
  const int64_t count = (std::ssize(rows.row_bounds) - 1) * rows.windows;
  int64_t i = 0;
  for (; i + unrolled <= count; i += unrolled) {
    fetch(rows, ahead, unrolled);
    SPRAT_UNROLL for (int64_t j = 0; j < unrolled; ++j) add(i + j);
  }
  for (; i < count; ++i) add(i);
}

HWY_INLINE Vector load_half(const float* from, Whole /*count*/) {
  return ResizeBitCast(floats, LoadU(hn::Half<decltype(floats)>(), from));
}
HWY_INLINE Vector load_half(const float* from, int64_t count) { return load(from, count / 2); }

// Windows that partition the plane in pairs of columns need no list of winners: each is settled in two neighbouring
// lanes.
template <int Lines>
void spread_to_pairs(const WinnerRows& given) {
  const WinnerRows rows = given;
  const auto halves = IndicesFromVec(floats, hn::ShiftRight<1>(Iota(integers, 0)));
  const float* pooled = rows.pooled;
  int64_t ahead = rows.ahead;
  for (size_t row = 0; row + 1 < rows.row_bounds.size(); ++row, pooled += rows.windows) {
    std::array<int64_t, Lines> lines{};
    std::copy_n(rows.lines + rows.row_bounds[row], Lines, lines.begin());
    const auto spread = [&](int64_t column, auto count) SPRAT_INLINE {
      prefetch_both(rows.input + ahead, rows.gradient + ahead, Lines * lanes);
      Vector best = splat(-INFINITY);
      SPRAT_UNROLL for (const int64_t line : lines) best = Max(best, load(rows.input + line + column));
      best = Max(best, Reverse2(floats, best));
      Vector left = TableLookupLanes(load_half(pooled + column / 2, count), halves);
      SPRAT_UNROLL for (const int64_t line : lines) {
        const Vector found = IfThenElseZero(load(rows.input + line + column) == best, left);
        const Vector beside = Reverse2(floats, found);
        store(OddEven(AndNot(beside, found), found), rows.gradient + line + column, count);
        left = AndNot(Or(found, beside), left);
      }
    };
    if (rows.width < lanes) {
      spread(0, int64_t{rows.width});
      continue;
    }
    for (int64_t column = 0; column < rows.width; column += lanes, ahead += Lines * lanes) {
      spread(std::min(column, rows.width - lanes), Whole{});
    }
    ahead -= Lines * (-rows.width & (lanes - 1));
  }
}

WinnerLeaf choose(int64_t taps, int64_t stride, int64_t partition_lines) {
  if (partition_lines == 2 && taps == 2) return spread_to_pairs<2>;
  if (partition_lines == 4 && taps == 2) return spread_to_pairs<4>;
  if (taps == 2) return stride == 1 ? spread_to_winners<2, 1> : spread_to_winners<2, 2>;
  if (taps == 3) return stride == 1 ? spread_to_winners<3, 1> : spread_to_winners<3, 2>;
  return stride == 1 ? spread_to_winners<0, 1> : spread_to_winners<0, 2>;
}

constexpr auto leaves = choose;

#endif

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
sprat::cpu::WinnerLeaf sprat::cpu::winner_leaf(Isa isa, int64_t taps, int64_t stride, int64_t partition_lines) {
  return SPRAT_LEAVES_FOR(isa)(taps, stride, partition_lines);
}
#endif
