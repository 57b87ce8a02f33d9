#include "backends/cpu/cpu.hpp"

#include <hwy/targets.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backends/cpu/simd/gemm.hpp"
#include "ops/core/error.hpp"

namespace sprat::cpu {
namespace {

constexpr std::array<std::string_view, 3> isa_names{"baseline", "avx2", "avx512"};

Isa widest_supported() {
  static const int64_t targets = hwy::SupportedTargets();  // In a virtual machine, asking is slow.
  if ((targets & HWY_AVX3) != 0) return Isa::avx512;
  return (targets & HWY_AVX2) != 0 ? Isa::avx2 : Isa::baseline;
}

void find_features([[maybe_unused]] Cpu& cpu) {
#if HWY_ARCH_X86
  if (cpu.isa == Isa::baseline) return;
  cpu.has_spare_adders = __builtin_cpu_is("amd") && __builtin_cpu_supports("vaes");  // Zen 3 and later.
  if (cpu.isa != widest_supported()) return;
  const bool is_wide = cpu.isa == Isa::avx512;
  cpu.has_vnni = is_wide ? __builtin_cpu_supports("avx512vnni") : __builtin_cpu_supports("avxvnni");
  cpu.has_vbmi = is_wide && __builtin_cpu_supports("avx512vbmi");
  cpu.has_bf16 = is_wide && __builtin_cpu_supports("avx512bf16");
  cpu.has_amx = cpu.has_bf16 && __builtin_cpu_supports("amx-bf16");
#endif
}

// Arm and some virtual machines report no caches.
int64_t cache_bytes(int level, int64_t least) { return std::max<int64_t>(sysconf(level), least); }

}  // namespace

// Compiled files know packings by this name, and NEON's are not SSE2's: it has twice the registers.
std::string_view name_of(Isa isa) { return HWY_ARCH_ARM ? "neon" : isa_names.at(static_cast<size_t>(isa)); }

Isa best_isa() {
  const Isa widest = widest_supported();
  const char* cap = std::getenv("SPRAT_ISA");
  if (cap == nullptr || *cap == '\0' || cap == name_of(widest)) return widest;
  const auto* found = std::ranges::find(isa_names, cap);
  require(found != isa_names.end(), "SPRAT_ISA is '{}', but must be baseline, avx2 or avx512", cap);
  return std::min(widest, static_cast<Isa>(found - isa_names.begin()));
}

Cpu Cpu::with(Isa isa) {
  static const int64_t l1 = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10);
  static const int64_t l2 = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 256 << 10);
  Cpu cpu{.isa = isa, .gemm = &gemm_leaves(isa), .l1_bytes = l1, .l2_bytes = l2};
  find_features(cpu);
  return cpu;
}

}  // namespace sprat::cpu
