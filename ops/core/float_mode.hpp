// A thread's floating-point mode: how it rounds, whether it flushes subnormal numbers, and which exceptions trap.
#pragma once

#include <cfenv>
#include <optional>

namespace sprat {

// Until it ends, this thread has the mode that a process starts with, as all of our arithmetic assumes.
class StandardFloatMode {
 public:
  StandardFloatMode();
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (hosts_) std::fesetenv(&*hosts_);
  }

 private:
  std::optional<std::fenv_t> hosts_;  // Only if its mode is another, since switching takes longer than a small step.
};

}  // namespace sprat
