#include "tests/simulator/warp.hpp"

#include <bit>
#include <cstring>

namespace sprat::simulator {
namespace {

template <class T>
T& at(const Offers& offers, unsigned lane) {
  return *static_cast<T*>(offers[lane]);
}

using Matrix8x8 = std::array<std::array<uint16_t, 8>, 8>;

// Each group of four lanes gets a row, or a column, and each lane two elements of it.
template <bool Transposed>
void load_matrices(const Offers& offers) {
  for (unsigned i = 0; i < 4; ++i) {
    Matrix8x8 matrix;
    for (unsigned row = 0; row < 8; ++row) std::memcpy(&matrix[row], at<MatrixLoad>(offers, 8 * i + row).row, 16);
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const auto element = [&](unsigned k) -> unsigned {
        return Transposed ? matrix[k][lane / 4] : matrix[lane / 4][k];
      };
      at<MatrixLoad>(offers, lane).r[i] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    }
  }
}

template <bool IsBfloat>
[[gnu::always_inline]] inline float widen(uint32_t word, unsigned half) {
  const auto bits = static_cast<uint16_t>(word >> 16 * half);
  return IsBfloat ? std::bit_cast<float>(uint32_t{bits} << 16) : static_cast<float>(std::bit_cast<_Float16>(bits));
}

template <bool IsBfloat>
[[gnu::always_inline]] inline void multiply(const Offers& offers) {
  float a[16][16];
  float b[16][8];
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const auto& fragments = at<Fragments>(offers, lane);
    for (unsigned half = 0, group = lane / 4; half < 2; ++half) {
      const unsigned k = lane % 4 * 2 + half;
      for (unsigned i = 0; i < 4; ++i) a[group + i % 2 * 8][k + i / 2 * 8] = widen<IsBfloat>(fragments.a[i], half);
      for (unsigned i = 0; i < 2; ++i) b[k + i * 8][group] = widen<IsBfloat>(fragments.b[i], half);
    }
  }
  float sums[16][8]{};
  for (unsigned k = 0; k < 16; ++k) {
    for (unsigned row = 0; row < 16; ++row) {
      for (unsigned column = 0; column < 8; ++column) sums[row][column] += a[row][k] * b[k][column];
    }
  }
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    for (unsigned i = 0; i < 4; ++i)
      at<Fragments>(offers, lane).c[i] += sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

// Without F16C, each conversion is a library call.
[[gnu::target_clones("arch=x86-64-v3", "default")]] void multiply_as(bool is_bfloat, const Offers& offers) {
  is_bfloat ? multiply<true>(offers) : multiply<false>(offers);
}

}  // namespace

void Shuffle::run(const Offers& offers) {
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    auto& mine = at<Shuffle>(offers, lane);
    mine.result = at<Shuffle>(offers, mine.source).bits;
  }
}

void Ballot::run(const Offers& offers) {
  unsigned votes = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) votes |= unsigned{at<Ballot>(offers, lane).vote} << lane;
  for (unsigned lane = 0; lane < warp_size; ++lane) at<Ballot>(offers, lane).result = votes;
}

void MatrixLoad::plain(const Offers& offers) { load_matrices<false>(offers); }
void MatrixLoad::transposed(const Offers& offers) { load_matrices<true>(offers); }
void Fragments::multiply_halves(const Offers& offers) { multiply_as(false, offers); }
void Fragments::multiply_bfloats(const Offers& offers) { multiply_as(true, offers); }

}  // namespace sprat::simulator
