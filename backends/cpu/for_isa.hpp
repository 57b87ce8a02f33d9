// Plain loops that the compiler vectorizes once for each instruction set. A file that uses this is built with -O3.
#pragma once

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

#if defined(__x86_64__) && !defined(__clang_analyzer__)

template <auto loop, class Result, class... Arguments>
[[gnu::target("avx2,bmi2"), gnu::flatten]] Result with_avx2(Arguments... arguments) {
  return loop(arguments...);
}

template <auto loop, class Result, class... Arguments>
[[gnu::target("avx512vl,avx512bw,avx512dq,bmi2"), gnu::flatten]] Result with_avx512(Arguments... arguments) {
  return loop(arguments...);
}

// The function `loop`, with all that it calls.
template <auto loop>
decltype(loop) for_isa(Isa isa) {
  const decltype(loop) versions[]{loop, with_avx2<loop>, with_avx512<loop>};
  return versions[static_cast<int>(isa)];
}

#else

template <auto loop>
decltype(loop) for_isa(Isa /*isa*/) {
  return loop;
}

#endif

}  // namespace sprat::cpu
