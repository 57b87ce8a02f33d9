// What every call on the real device needs: its GPU's context made current, and CUDA's errors as failures.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {

// Throws, saying what it was `doing`.
void check(cudaError_t error, std::string_view doing);

// Owns a handle of CUDA's, or of a library's. It converts to the handle, and `&owned.handle` receives one.
template <class Handle, auto Destroy>
struct Owned {
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle) Destroy(handle);
  }
  operator Handle() const { return handle; }

  Handle handle = nullptr;
};

// The one that the runtime API uses, so that the caller's memory and streams belong to it too. It lasts until the
// process ends.
CUcontext primary_context(int ordinal);

// Makes a context this thread's for a while. Going back with cudaSetDevice would create a context on GPU 0 for each
// caller that had none.
class Current {
 public:
  explicit Current(CUcontext context) noexcept;
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

 private:
  bool pushed_;
};

// Call it after a library may have loaded more of itself. From then on, `process_is_ending` turns true before that part
// is torn down.
void watch_for_exit();
bool process_is_ending();

// For whatever has a `context`. A caller's static objects may outlive the libraries, and then the system cleans up.
template <class T>
void destroy(T* object) noexcept {
  if (!object || process_is_ending()) return;
  const Current current(object->context);
  delete object;
}

}  // namespace sprat::cuda::module
