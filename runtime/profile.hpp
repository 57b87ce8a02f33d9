// The record of a profiled run.
#pragma once

#include <chrono>

#include "runtime/binding.hpp"
#include "runtime/eager.hpp"
#include "runtime/model.hpp"

namespace sprat {

class Profile {
 public:
  explicit Profile(std::vector<StepTime>& steps) : steps_(steps) {}

  // Since the run began.
  double now() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

  // Each has just ended.
  void add_block(const Binding& binding, Place place, std::span<const double> seconds);
  void add_eager(const Eager& eager, const Tensor& output, double start_seconds);
  void add_download(const Tensor& tensor, double start_seconds);

 private:
  std::vector<StepTime>& steps_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace sprat
