#include "backends/cpu/simd/bytes.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/bytes.cpp"
#include "backends/cpu/simd/targets.hpp"
// It needs the above.
#include "backends/cpu/simd/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint8_t, decltype(floats)> few_bytes;

HWY_INLINE Vector widen(hn::Vec<decltype(few_bytes)> x) { return ConvertTo(floats, PromoteTo(integers, x)); }
HWY_INLINE Vector load_bytes(const uint8_t* from, Whole /*count*/ = {}) { return widen(LoadU(few_bytes, from)); }
HWY_INLINE Vector load_bytes(const uint8_t* from, int64_t count) { return widen(LoadN(few_bytes, from, count)); }

class Narrower {
 public:
  explicit Narrower(Levels levels)
      : origin_(BitCast(integers, splat(rounder)) - Set(integers, levels.zero)),
        low_(Set(bytes, levels.low)),
        high_(Set(bytes, levels.high)) {}

  // The bytes of the vectors in order, and then any.
  template <int Vectors>
  HWY_INLINE Bytes operator()(const Vector (&x)[Vectors]) const {
    const auto pair = [&](int first) SPRAT_INLINE {
      return ReorderDemote2To(shorts, level_of(x[first]), level_of(x[std::min(first + 1, Vectors - 1)]));
    };
    const auto front = pair(0);
    const auto back = Vectors > 2 ? pair(std::min(2, Vectors - 1)) : front;
    return transposed_lanes<4>(Min(Max(ReorderDemote2To(bytes, front, back), low_), high_));
  }

 private:
  // Floats near it lie 1 apart, so adding it rounds, and their bits count on as integers do.
  static constexpr float rounder = 0x1.8p23F;

  // Far from the bytes it is only on the right side of them.
  HWY_INLINE Sums level_of(Vector x) const {
    return Max(BitCast(integers, x + splat(rounder)), Zero(integers)) - origin_;
  }

  Sums origin_;
  Bytes low_;
  Bytes high_;
};

// `last` counts the columns of the last vector. `adjust(x, row, column, count)` adds the residual.
template <int Vectors, class Count, class Adjust>
HWY_INLINE void requantize(const SumBlock block, const ByteFinish finish, Count last, Adjust adjust) {
  const auto each = [&](auto step) SPRAT_INLINE {
    SPRAT_UNROLL for (int v = 0; v < Vectors - 1; ++v) step(v, Whole{});
    step(Vectors - 1, last);
  };
  Vector biases[Vectors];
  Vector scales[Vectors];
  each([&](int v, auto count) SPRAT_INLINE {
    biases[v] = load(finish.biases + v * lanes, count);
    scales[v] = load(finish.scales + v * lanes, count);
  });
  const Narrower narrow(finish.levels);
  for (int64_t row = 0; row < block.rows; ++row) {
    Vector x[Vectors];
    each([&](int v, auto count) SPRAT_INLINE {
      const Vector sums = ConvertTo(floats, Load(integers, block.sums + (row * Vectors + v) * lanes));
      x[v] = adjust((sums + biases[v]) * scales[v], row, v * lanes, count);
    });
    uint8_t* target = finish.target + row * finish.pitch;
    if constexpr (std::is_same_v<Count, Whole> && Vectors != 3) {
      const hn::CappedTag<uint8_t, Vectors * lanes> part;
      StoreU(ResizeBitCast(part, narrow(x)), part, target);
    } else {
      StoreN(narrow(x), bytes, target, block.columns);
    }
  }
}

template <int Vectors, class Count>
HWY_INLINE void requantize(const SumBlock& block, const ByteFinish& finish, Count last) {
  if (finish.residual == nullptr) {
    return requantize<Vectors>(block, finish, last, [](Vector x, int64_t, int64_t, auto) SPRAT_INLINE { return x; });
  }
  const ByteProduct::Residual& residual = *finish.residual;
  const auto add =
      [addend = finish.addend, pitch = finish.addend_pitch, gain = splat(residual.gain), zero = splat(residual.zero),
       scale = splat(residual.scale)](Vector x, int64_t row, int64_t column, auto count)
          SPRAT_INLINE { return x * gain + (load_bytes(addend + row * pitch + column, count) - zero) * scale; };
  if (!residual.inner) return requantize<Vectors>(block, finish, last, add);
  const Vector low = splat(static_cast<float>(residual.inner->low - residual.inner->zero));
  const Vector high = splat(static_cast<float>(residual.inner->high - residual.inner->zero));
  requantize<Vectors>(block, finish, last, [=](Vector x, int64_t row, int64_t column, auto count) SPRAT_INLINE {
    return add(clamp(Round(x), low, high), row, column, count);
  });
}

template <int Vectors>
void sums_to_bytes(const SumBlock& block, const ByteFinish& finish) {
  if (block.columns == Vectors * lanes) return requantize<Vectors>(block, finish, Whole{});
  requantize<Vectors>(block, finish, block.columns - (Vectors - 1) * lanes);
}

template <int Vectors>
void sums_to_floats(const SumBlock& block, const Finish& given) {
  constexpr int tile = std::max(1, registers / 2 / Vectors / 2);
  const Finish finish = given;
  const auto finish_rows = [&]<int Rows>(int64_t row, auto last) SPRAT_INLINE {
    Vector sums[Rows][Vectors];
    SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = ConvertTo(floats, Load(integers, block.sums + (row * Vectors + i) * lanes));
    }
    finish_tile(sums, finish, row, 0, Rows, last);
  };
  int64_t row = 0;
  for (; block.columns == Vectors * lanes && row + tile <= block.rows; row += tile) {
    finish_rows.template operator()<tile>(row, Whole{});
  }
  for (; row < block.rows; ++row) finish_rows.template operator()<1>(row, block.columns - (Vectors - 1) * lanes);
}

// `to_bytes` takes an array of vectors.
template <class ToBytes>
HWY_INLINE void narrow_run(const float* from, uint8_t* to, int64_t count, ToBytes to_bytes) {
  int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    Vector x[4];
    SPRAT_UNROLL for (int v = 0; v < 4; ++v) x[v] = load(from + i + v * lanes);
    StoreU(to_bytes(x), bytes, to + i);
  }
  for_vectors(count - i, [&](int64_t j, auto used) SPRAT_INLINE {
    Vector x[1] = {load(from + i + j, used)};
    StoreN(to_bytes(x), bytes, to + i + j, used);
  });
}

void quantize(const float* from, uint8_t* to, int64_t count, float scale, uint8_t zero) {
  narrow_run(from, to, count, [narrow = Narrower({zero}), divisor = splat(scale)](auto& x) SPRAT_INLINE {
    SPRAT_UNROLL for (Vector& each : x) each = IfThenElse(IsNaN(each), splat(-256), each / divisor);
    return narrow(x);
  });
}

// Signed bytes are moved to the unsigned range and back.
template <uint8_t Shift>
void truncate(const std::byte* from, std::byte* to, int64_t count) {
  narrow_run(reinterpret_cast<const float*>(from), reinterpret_cast<uint8_t*>(to), count,
             [narrow = Narrower({Shift})](auto& x) SPRAT_INLINE {
               SPRAT_UNROLL for (Vector& each : x) each = IfThenZeroElse(IsNaN(each), Trunc(each));
               return Xor(narrow(x), Set(bytes, Shift));
             });
}

void dequantize(const uint8_t* from, float* to, int64_t count, float scale, uint8_t zero) {
  for_vectors(count, [&](int64_t i, auto used) SPRAT_INLINE {
    store((load_bytes(from + i, used) - splat(zero)) * splat(scale), to + i, used);
  });
}

#if HWY_TARGET == HWY_AVX3
// In assembly, as VBMI is no target of ours.
void recode_with_vbmi(const uint8_t* from, uint8_t* to, int64_t count, const uint8_t* table) {
  const auto look_up = [](Bytes index, Bytes first, Bytes second) SPRAT_INLINE {
    asm("vpermi2b %2, %1, %0" : "+v"(index.raw) : "v"(first.raw), "v"(second.raw));
    return index;
  };
  const Bytes parts[4] = {LoadU(bytes, table), LoadU(bytes, table + 64), LoadU(bytes, table + 128),
                          LoadU(bytes, table + 192)};
  const auto recoded = [&](Bytes x) SPRAT_INLINE {
    return IfThenElse(TestBit(x, Set(bytes, 0x80)), look_up(x, parts[2], parts[3]), look_up(x, parts[0], parts[1]));
  };
  int64_t i = 0;
  for (; i + 64 <= count; i += 64) StoreU(recoded(LoadU(bytes, from + i)), bytes, to + i);
  if (i < count) StoreN(recoded(LoadN(bytes, from + i, count - i)), bytes, to + i, count - i);
}
#else
constexpr auto recode_with_vbmi = nullptr;
#endif

// A shuffle looks up 16 entries, and gives zero for a negative index. So each half of the table is the exclusive or of
// eight shuffles, with indices that fall by 16, in the differences between its successive parts. NEON's gives zero for
// an index over 15 as well, so it looks in the parts themselves.
void recode(const uint8_t* from, uint8_t* to, int64_t count, const uint8_t* table) {
  int64_t i = 0;
  if (HWY_TARGET != HWY_SSE2 && count >= 4 * lanes) {
    Bytes parts[16];
    SPRAT_UNROLL for (int p = 0; p < 16; ++p) {
      parts[p] = LoadDup128(bytes, table + 16 * p);
      if (HWY_ARCH_X86 && p % 8 > 0) parts[p] = Xor(parts[p], LoadDup128(bytes, table + 16 * (p - 1)));
    }
    for (; i + 4 * lanes <= count; i += 4 * lanes) {
      const Bytes x = LoadU(bytes, from + i);
      Bytes index = And(x, Set(bytes, 0x7F));
      Bytes halves[2] = {Zero(bytes), Zero(bytes)};
      SPRAT_UNROLL for (int p = 0; p < 8; ++p, index -= Set(bytes, 16)) {
        SPRAT_UNROLL for (int h = 0; h < 2; ++h) halves[h] =
            Xor(halves[h], TableLookupBytesOr0(parts[8 * h + p], index));
      }
      StoreU(IfThenElse(TestBit(x, Set(bytes, 0x80)), halves[1], halves[0]), bytes, to + i);
    }
  }
  for (; i < count; ++i) to[i] = table[from[i]];
}

void largest(const RowTable& given, uint8_t* to, int64_t pitch) {
  const RowTable from = given;
  for (int64_t row = 0; row < from.rows; ++row, to += pitch) {
    const auto largest_at = [&](int64_t i, auto load_some) SPRAT_INLINE {
      Bytes most = Zero(bytes);
      for (int64_t segment = 0; segment < from.segments; ++segment) {
        most = Max(most, load_some(reinterpret_cast<const uint8_t*>(from.starts[segment * from.rows + row]) + i));
      }
      return most;
    };
    int64_t i = 0;
    for (; i + 4 * lanes <= from.depth; i += 4 * lanes) {
      StoreU(largest_at(i, [](const uint8_t* at) SPRAT_INLINE { return LoadU(bytes, at); }), bytes, to + i);
    }
    if (const int64_t rest = from.depth - i; rest > 0) {
      StoreN(largest_at(i, [=](const uint8_t* at) SPRAT_INLINE { return LoadN(bytes, at, rest); }), bytes, to + i,
             rest);
    }
  }
}

constexpr ByteLeaves leaves{{sums_to_bytes<1>, sums_to_bytes<2>, sums_to_bytes<3>, sums_to_bytes<4>},
                            {sums_to_floats<1>, sums_to_floats<2>, sums_to_floats<3>, sums_to_floats<4>},
                            truncate<0>,
                            truncate<128>,
                            quantize,
                            dequantize,
                            recode,
                            recode_with_vbmi,
                            largest};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::ByteLeaves& sprat::cpu::byte_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
