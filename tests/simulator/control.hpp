// How tests steer and watch the simulated device, which exports this beside its table.
#pragma once

#include <string_view>

#include "backends/cuda/module/table.hpp"

namespace sprat::simulator {

// Since the last reset.
struct Counts {
  size_t uploaded_bytes = 0;
  size_t downloaded_bytes = 0;
  uint64_t largest_workspace = 0;  // Of the plans that were executed.
  int64_t early_launches = 0;
  int64_t branches = 0;  // Captured calls that do not follow the one before them.
  // Wrong calls of entries that have no status to give, such as closing a device whose memory is still in use.
  int64_t misuses = 0;
};

// It is one for the whole process. Entries go by their names in the table.
class Control {
 public:
  static constexpr int64_t every_call = 0;

  // Forgets counts, and all that the next three have set.
  virtual void reset() = 0;
  // Makes the entry's nth call from now fail, counting from 1. With Status::ok, none fails any longer.
  virtual void fail(std::string_view entry, cuda::module::Status status, int64_t nth = every_call) = 0;
  virtual void limit_memory(size_t bytes) = 0;
  // Devices that are opened from now on have this compute capability, and NVRTC compiles for it. It is 90 at first.
  virtual void set_sm(int sm) = 0;
  // Any pointer is a caller's stream. This is cudaStreamSynchronize for it.
  virtual void finish(void* callers_stream) = 0;

  virtual int64_t calls(std::string_view entry) = 0;
  virtual Counts counts() = 0;
  // How many of the objects that this entry made still live: "allocate", "end_capture". With no entry, all objects.
  virtual int64_t live(std::string_view entry = {}) = 0;

 protected:
  ~Control() = default;
};

}  // namespace sprat::simulator

extern "C" __attribute__((visibility("default"))) sprat::simulator::Control* sprat_cuda_control();
