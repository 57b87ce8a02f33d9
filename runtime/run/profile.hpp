// The record of a profiled run.
#pragma once

#include <chrono>

#include "runtime/bind/binding.hpp"
#include "runtime/compile/eager.hpp"
#include "runtime/model.hpp"

namespace sprat {

class Profile {
 public:
  // `explanation` may be null.
  Profile(std::vector<StepTime>& steps, Explanation* explanation) : steps_(steps), explanation_(explanation) {}

  // Since the run began.
  double now() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

  // Each has just ended.
  void add_block(const Block& block, const Binding& binding, std::span<const double> seconds);
  void add_eager(const Eager& eager, const Tensor& output, double start_seconds);
  void add_download(const Tensor& tensor, double start_seconds);

 private:
  std::vector<StepTime>& steps_;
  Explanation* explanation_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace sprat
