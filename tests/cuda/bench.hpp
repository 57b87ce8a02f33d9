// Direct use of whichever module is loaded, and control of the simulated one.
#pragma once

#include "backends/cuda/stream.hpp"
#include "tests/backends/harness.hpp"
#include "tests/simulator/control.hpp"

namespace sprat::test {

// Skips the test if there is no GPU.
class Bench {
 public:
  Bench();

  // Both wait.
  Tensor upload(const Tensor& tensor);
  Tensor download(const Tensor& tensor);

  // Enqueues these statements as a kernel that has common.cuh. They see the thread's number `t`, a `const T* in`, a
  // `T* out` and a `T* shared`, where T is the input's element type.
  void launch(std::string_view statements, const cuda::module::Grid& grid, const Tensor& in, const Tensor& out);
  // The same from and to the CPU's memory.
  Tensor run(std::string_view statements, const cuda::module::Grid& grid, const Tensor& input, int64_t outputs);

  cuda::Gpu gpu;
  cuda::Stream stream{gpu};
};

// Skips the test on a real GPU. Declare it first: when it goes, it checks that nothing is left on the device.
class Simulator {
 public:
  Simulator();
  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;
  ~Simulator();

  simulator::Control* operator->() const { return control_; }

 private:
  simulator::Control* control_;
};

}  // namespace sprat::test
