// Vectors of bytes and of their int32 sums, and the steps that the leaves for bytes share.

#if defined(SPRAT_BYTES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRAT_BYTES_INL
#undef SPRAT_BYTES_INL
#else
#define SPRAT_BYTES_INL
#endif

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {

constexpr hn::ScalableTag<uint8_t> bytes;
constexpr hn::ScalableTag<int16_t> shorts;
using Bytes = hn::Vec<decltype(bytes)>;
using Sums = hn::Vec<decltype(integers)>;

constexpr bool may_have_vnni = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// Each lane gains the four products of its unsigned and its signed bytes. In assembly, as VNNI is no target of ours.
template <class Lanes>
HWY_INLINE void add_quads(Lanes& sums, Lanes x, Lanes weights) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(x.raw), "v"(weights.raw));
  } else {
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(x.raw), "x"(weights.raw));
  }
}

// Takes the lanes as a matrix of this many columns, and transposes it. x86 packs and interleaves bytes only within
// blocks of four lanes, and this makes up for it.
template <int Columns>
HWY_INLINE Bytes transposed_lanes(Bytes x) {
  constexpr int rows = lanes / Columns;
  if constexpr (lanes == 4) return x;
  const auto lane = Iota(integers, 0);
  const auto from = And(lane, Set(integers, rows - 1)) * Set(integers, Columns) +
                    hn::ShiftRight<std::countr_zero(unsigned{rows})>(lane);
  return BitCast(bytes, TableLookupLanes(BitCast(integers, x), IndicesFromVec(integers, from)));
}

}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
