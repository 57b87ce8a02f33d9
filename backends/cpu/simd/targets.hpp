// Compiles the including file once for each instruction set. Define HWY_TARGET_INCLUDE as its path first.
//
// Only leaves live in this folder: small loops that are told pointers and sizes. Each file exports a table of them.
// There is no include guard, because the file includes itself through Highway.

#include <hwy/detect_compiler_arch.h>

#ifndef SPRAT_LEAVES_FOR
#if HWY_ARCH_X86 && !defined(__clang_analyzer__)
#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS \
  (HWY_SCALAR | HWY_EMU128 | HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#define SPRAT_LEAVES_FOR(isa) \
  ((isa) == Isa::avx512 ? N_AVX3::leaves : (isa) == Isa::avx2 ? N_AVX2::leaves : N_SSE2::leaves)
#else
#define HWY_COMPILE_ONLY_STATIC
#define SPRAT_LEAVES_FOR(isa) (static_cast<void>(isa), HWY_STATIC_DISPATCH(leaves))
#endif
#define SPRAT_UNROLL _Pragma("GCC unroll 32")
#define SPRAT_INLINE __attribute__((always_inline))
#endif

#include <hwy/foreach_target.h>
// Highway needs this order.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/vector-inl.hpp"
