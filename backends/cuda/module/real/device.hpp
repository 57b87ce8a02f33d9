// The real device: one GPU, and the libraries' handles for it.
#pragma once

#include <cublasLt.h>
#include <cudnn.h>

#include <memory>
#include <mutex>
#include <vector>

#include "backends/cuda/module/real/context.hpp"

namespace sprat::cuda::module {

// Throws no_memory, or else a refusal.
void check(cudnnStatus_t status);

struct Handles {
  Handles();

  Owned<cudnnHandle_t, cudnnDestroy> cudnn;
  Owned<cublasLtHandle_t, cublasLtDestroy> cublas;
};

struct Device {
  CUcontext context;
  int ordinal;
  Properties properties;

  // Handles are lent and never destroyed, because that waits for the whole GPU, which breaks other threads' captures.
  std::mutex mutex;
  std::vector<std::unique_ptr<Handles>> spare_handles;
};

// Handles that nothing else is using. The device's context must be current.
class BorrowedHandles {
 public:
  explicit BorrowedHandles(Device& device);
  BorrowedHandles(const BorrowedHandles&) = delete;
  BorrowedHandles& operator=(const BorrowedHandles&) = delete;
  ~BorrowedHandles();

  const Handles& operator*() const { return *handles_; }
  const Handles* operator->() const { return handles_.get(); }

 private:
  Device& device_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace sprat::cuda::module
