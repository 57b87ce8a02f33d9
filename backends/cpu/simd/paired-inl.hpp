// The shape of a paired product's tiles, and which of their steps are pairs.

#if defined(SPRAT_PAIRED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRAT_PAIRED_INL
#undef SPRAT_PAIRED_INL
#else
#define SPRAT_PAIRED_INL
#endif

#include "backends/cpu/simd/paired.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {

// Two sums a row, four vectors of weights and two inputs fill 16 registers. With three sums and six vectors, the
// inputs' sums need two registers more.
constexpr int most_vectors = registers == 16 ? 2 : 3;
constexpr int tile_rows = registers == 16 ? 5 : 7;
constexpr int64_t chunk_floats = tile_rows * paired_chunk;

// Whether a vector of a panel takes the two steps from k of a chunk as a pair. A short tile would wait on the latency
// of a vector that is always plain, so there they take turns.
constexpr bool take_turns = registers == 16;
constexpr bool is_pair(int k, int vector) { return take_turns ? k / 2 % 2 == vector : vector > 0; }
constexpr bool is_negative(int k) { return k >= 4; }

}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
