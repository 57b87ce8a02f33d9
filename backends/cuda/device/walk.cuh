// Where a pass of a walk lies in each view, and access to the elements there.
#pragma once

#include "backends/cuda/device/numbers.cuh"
#include "backends/cuda/device/walk.hpp"

// Keeps a short loop from being unrolled, since a kernel must also fetch its instructions.
#define SPRAT_LOOP _Pragma("unroll 1")

namespace sprat::cuda {

template <int Views>
struct Offsets {
  int of[Views];
};

// `Flat` promises that there is only one loop.
template <bool Flat = false, int Views, int Capacity>
SPRAT_DEVICE Offsets<Views> offsets_at(const Walk<Views, Capacity>& walk, int pass) {
  Offsets<Views> offsets{};
  SPRAT_LOOP for (int loop = 0; !Flat && loop < walk.inner_loops; ++loop) {
    const Division at = divide(pass, walk.loops[loop].count);
    SPRAT_UNROLL for (int view = 0; view < Views; ++view) {
      offsets.of[view] += at.remainder * walk.loops[loop].strides[view];
    }
    pass = at.quotient;
  }
  SPRAT_UNROLL for (int view = 0; view < Views; ++view) offsets.of[view] += pass * walk.outer_strides[view];
  return offsets;
}

template <int N, class T>
SPRAT_DEVICE Pack<T, N> repeated(T value) {
  Pack<T, N> pack;
  SPRAT_UNROLL for (int i = 0; i < N; ++i) pack.values[i] = value;
  return pack;
}

template <class T, int N>
SPRAT_DEVICE auto as_words(const Pack<T, N>& pack) {
  if constexpr (sizeof(T) < 4 && sizeof pack >= 4) {
    return __builtin_bit_cast(Pack<u32, sizeof pack / 4>, pack);
  } else {
    return pack;
  }
}

// N adjacent elements, in whole registers. The compiler takes a Pack of small elements apart as soon as it is loaded,
// and so makes a thread wait for one load before it starts the next.
template <class T, int N>
struct Loaded {
  using Words = decltype(as_words(Pack<T, N>{}));
  Words words;

  static SPRAT_DEVICE Loaded all(T value) { return {as_words(repeated<N>(value))}; }
  SPRAT_DEVICE Pack<T, N> pack() const { return __builtin_bit_cast(Pack<T, N>, words); }
  SPRAT_DEVICE T operator[](int i) const {
    constexpr int in_a_word = sizeof words.values[0] / sizeof(T);
    const auto word = words.values[i / in_a_word];
    return __builtin_bit_cast(Pack<T, in_a_word>, word).values[i % in_a_word];
  }
};

template <class T, int N>
SPRAT_DEVICE Loaded<T, N> read_vector(const void* start, int offset) {
  return {read_global(reinterpret_cast<const typename Loaded<T, N>::Words*>(static_cast<const T*>(start) + offset))};
}

template <class Target, class T, int N>
SPRAT_DEVICE void write_vector(void* start, int offset, const T (&values)[N]) {
  Pack<Target, N> pack;
  SPRAT_UNROLL for (int i = 0; i < N; ++i) pack.values[i] = stored_as<Target>(values[i]);
  write_global(reinterpret_cast<Pack<Target, N>*>(static_cast<Target*>(start) + offset), pack);
}

}  // namespace sprat::cuda
