// Clocks and order statistics.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "text.hpp"

namespace sprat::command {

// Long enough for caches, page tables and the processor's clock to settle.
constexpr double warm_up_ms = 300;

class Stopwatch {
 public:
  double ms() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

inline std::string describe_times(double load_ms, double run_ms) {
  return text("Loaded in {:.1f} ms, ran in {:.1f} ms", load_ms, run_ms);
}

// The value that `share` of the values lie below. There must be at least one, and `share` is less than 1.
inline double quantile(std::vector<double> values, double share) {
  const auto at = values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size()));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

}  // namespace sprat::command
