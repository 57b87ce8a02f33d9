// Takes the place of amx.cpp on processors other than x86. Our own kernels do its work.

#include "backends/cpu/amx.hpp"

namespace sprat::cpu {

bool suits_amx(const Cpu&, const GemmRows&, const Panels&) { return false; }

void add_amx_product(Binder&, std::string_view, const Cpu&, std::unique_ptr<const GemmRows>, const PackedMatrices&,
                     const std::optional<Program>&, const Extents&) {
  fail(ErrorCode::unsupported, "this processor has no AMX");
}

}  // namespace sprat::cpu
