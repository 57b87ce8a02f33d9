// Whether oneDNN is linked in. Where it is not, without_onednn.cpp stands in for the code that calls it.
#pragma once

namespace sprat::cpu {

#ifdef __x86_64__
constexpr bool has_onednn = true;
#else
constexpr bool has_onednn = false;
#endif

}  // namespace sprat::cpu
