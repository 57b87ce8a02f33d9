// One GPU, through the module's table: its memory, and the kernels and library plans that have been made for it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "backends/cuda/module/table.hpp"

namespace sprat::cuda {

constexpr int64_t buffer_alignment = 256;

// A call that the device would not do, though it is sound.
struct Refusal : Error {
  explicit Refusal(const std::string& message) : Error(ErrorCode::device, message) {}
};

struct Plan {
  std::shared_ptr<module::Plan> handle;
  module::PlanFacts facts{};
};

// The module is `libsprat_cuda.so` beside libsprat, or the file that the environment variable SPRAT_CUDA_MODULE names.
// Throws, naming what is missing, if it cannot be loaded.
const module::Table& load_module();

// Any number of threads may use it.
class Gpu {
 public:
  Gpu(const module::Table& table, int ordinal);

  const module::Table& table() const { return table_; }
  module::Device* device() const { return device_.get(); }
  const module::Properties& properties() const { return properties_; }

  // Throws a Refusal, or an Error that is too_large or device.
  void check(module::Status status) const;

  // The memory may outlive this object.
  std::shared_ptr<std::byte> allocate(size_t bytes, bool pinned = false) const;
  // Compiles it the first time. It lasts as long as this object.
  module::Kernel* kernel(const std::string& definition);
  // Null if the library refuses. Equal operations share a plan.
  std::shared_ptr<const Plan> plan(const module::Operation& operation);

 private:
  const module::Table& table_;
  module::Properties properties_{};
  std::shared_ptr<module::Device> device_;

  struct Compiled {
    std::mutex mutex;
    std::shared_ptr<module::Kernel> kernel;
  };
  std::mutex mutex_;
  std::unordered_map<std::string, Compiled> kernels_;
  std::mutex planning_mutex_;
  std::map<module::Operation, std::shared_ptr<const Plan>> plans_;
};

}  // namespace sprat::cuda
