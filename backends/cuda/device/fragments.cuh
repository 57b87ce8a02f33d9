// Tiles of 16-bit elements in shared memory, and their way into the tensor cores and out again.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace sprat::cuda {

// The elements in 16 bytes, which are copied at once.
constexpr int chunk_size = 8;
// A fragment is a square of this side. Its product with another is two halves, of 8 columns each.
constexpr int fragment_side = 16;

// Rows of `Width` elements. The chunks of each row are shuffled, so that one chunk of eight successive rows meets all
// the banks, as do eight successive chunks.
template <class T, int Width>
struct SharedTile {
  static constexpr int chunks = Width / chunk_size;

  T* data;

  SPRAT_DEVICE T* chunk(int row, int index) const {
    const int shuffle = chunks >= 8 ? row % 8 : row * chunks / 8 % chunks;
    return data + row * Width + (index ^ shuffle) * chunk_size;
  }

  // As words, since the compiler may split a store of 16-bit elements.
  template <class From>
  SPRAT_DEVICE void write(int row, int index, const Pack<From, chunk_size>& given) const {
    const auto bits = [&](int i) -> unsigned { return narrow<T>(widen(given.values[i])).bits; };
    Pack<unsigned, chunk_size / 2> words;
    SPRAT_UNROLL for (int i = 0; i < chunk_size / 2; ++i) words.values[i] = bits(2 * i) | bits(2 * i + 1) << 16;
    *reinterpret_cast<decltype(words)*>(chunk(row, index)) = words;
  }

  // The fragment whose corner is at these multiples of 16. All of the warp must call it.
  template <bool Transposed = false>
  SPRAT_DEVICE void load(unsigned (&fragment)[4], int row, int column) const {
    const int lane = threadIdx.x % warp_size;
    load_matrices<Transposed>(fragment, chunk(lane % 16, column / chunk_size + lane / 16) + row * Width);
  }
};

// A lane holds, of each half, two adjacent columns in two rows that are 8 apart.
struct FragmentSums {
  float halves[2][4];

  static SPRAT_DEVICE int row(int lower) { return threadIdx.x % warp_size / 4 + 8 * lower; }
  static SPRAT_DEVICE int column(int half) { return threadIdx.x % 4 * 2 + 8 * half; }

  // Adds a bᵀ or, if `b` was loaded transposed, a b.
  template <class T, bool Transposed = false>
  SPRAT_DEVICE void add_product(const unsigned (&a)[4], const unsigned (&b)[4]) {
    multiply_fragments<is_same<T, bf16>>(halves[0], a, b[0], b[Transposed ? 1 : 2]);
    multiply_fragments<is_same<T, bf16>>(halves[1], a, b[Transposed ? 2 : 1], b[3]);
  }

  // To shared memory, where a pitch of 8 more than a multiple of 16 keeps the lanes in different banks.
  SPRAT_DEVICE void write(float* corner, int pitch) const {
    SPRAT_UNROLL for (int half = 0; half < 2; ++half) {
      SPRAT_UNROLL for (int lower = 0; lower < 2; ++lower) {
        auto* pair = reinterpret_cast<Pack<float, 2>*>(corner + row(lower) * pitch + column(half));
        *pair = {{halves[half][2 * lower], halves[half][2 * lower + 1]}};
      }
    }
  }
};

}  // namespace sprat::cuda
