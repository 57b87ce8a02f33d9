// The processor, as far as kernels are tuned to it.
#pragma once

#include <cstdint>
#include <string_view>

namespace sprat::cpu {

// Each includes those before it. The baseline is SSE2, or NEON on Arm.
enum class Isa : uint8_t { baseline, avx2, avx512 };

std::string_view name_of(Isa isa);

// The widest that the processor has, or that the environment variable SPRAT_ISA allows.
Isa best_isa();

struct GemmLeaves;

struct Cpu {
  Isa isa = Isa::baseline;
  const GemmLeaves* gemm = nullptr;
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;
  bool has_spare_adders = false;  // Two vector additions can start in each cycle, beside two multiply-adds.
  // Each is false if `isa` is not the widest that the processor has.
  bool has_vnni = false;  // AVX512-VNNI with AVX-512, or AVX-VNNI with AVX2.
  bool has_vbmi = false;  // AVX512-VBMI.
  bool has_bf16 = false;  // AVX512-BF16.
  bool has_amx = false;   // AMX's tiles, for bf16.

  static Cpu with(Isa isa);
};

}  // namespace sprat::cpu
