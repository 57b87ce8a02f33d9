#include "ops/core/float_mode.hpp"

#include <fpu_control.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sprat {
namespace {

bool is_standard() {
#ifdef __x86_64__
  if ((_mm_getcsr() & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK) return false;
#endif
  fpu_control_t word = 0;  // ARM's FPCR, or the x87's control word, which the C library heeds.
  _FPU_GETCW(word);
  return word == _FPU_DEFAULT;
}

}  // namespace

StandardFloatMode::StandardFloatMode() {
  if (is_standard()) return;
  std::fegetenv(&hosts_.emplace());
  std::fesetenv(FE_DFL_ENV);
}

}  // namespace sprat
