// The instructions that the lanes of a warp execute together. Each takes a pointer to every lane's operands.
#pragma once

#include <array>
#include <cstdint>

namespace sprat::simulator {

inline constexpr unsigned warp_size = 32;

using Offers = std::array<void*, warp_size>;
using Collective = void (*)(const Offers& offers);

struct Shuffle {
  uint64_t bits;
  unsigned source;
  uint64_t result;

  static void run(const Offers& offers);
};

struct Ballot {
  bool vote;
  unsigned result;

  static void run(const Offers& offers);
};

struct MatrixLoad {
  unsigned* r;
  const void* row;

  static void plain(const Offers& offers);
  static void transposed(const Offers& offers);
};

struct Fragments {
  float* c;
  std::array<uint32_t, 4> a;
  std::array<uint32_t, 2> b;

  static void multiply_halves(const Offers& offers);
  static void multiply_bfloats(const Offers& offers);
};

}  // namespace sprat::simulator
