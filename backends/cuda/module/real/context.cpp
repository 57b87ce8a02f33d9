// Sorts CUDA's errors, and switches contexts through functions that are looked up in the driver.
#include "backends/cuda/module/real/context.hpp"

#include <atomic>
#include <cstdlib>

namespace sprat::cuda::module {
namespace {

// Only errors that are known to leave the context sound are refusals.
Status status_of(cudaError_t error) {
  switch (error) {
    case cudaErrorMemoryAllocation:
      return Status::no_memory;
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
    case cudaErrorNotSupported:
    case cudaErrorIllegalState:
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureInvalidated:
    case cudaErrorStreamCaptureMerge:
    case cudaErrorStreamCaptureUnmatched:
    case cudaErrorStreamCaptureUnjoined:
    case cudaErrorStreamCaptureIsolation:
    case cudaErrorStreamCaptureImplicit:
    case cudaErrorCapturedEvent:
      return Status::refused;
    default:
      return Status::fault;
  }
}

// Linking to the driver would keep the module from loading, and from saying why, where there is none.
struct {
  decltype(&cuDeviceGet) get_device;
  decltype(&cuDevicePrimaryCtxRetain) retain;
  decltype(&cuCtxPushCurrent) push;
  decltype(&cuCtxPopCurrent) pop;
} driver;

template <class Function>
void look_up(Function*& function, const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, 13000, cudaEnableDefault), "reading the driver");
  if (!address) fail(Status::fault, "the NVIDIA driver has no {}", name);
  function = reinterpret_cast<Function*>(address);
}

bool look_up_driver() {
  look_up(driver.get_device, "cuDeviceGet");
  look_up(driver.retain, "cuDevicePrimaryCtxRetain");
  look_up(driver.push, "cuCtxPushCurrent");
  look_up(driver.pop, "cuCtxPopCurrent");
  return true;
}

std::atomic<bool> ending = false;

}  // namespace

void check(cudaError_t error, std::string_view doing) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Clears it, unless the context is broken.
  fail(status_of(error), "CUDA failed while {}: {} ({})", doing, cudaGetErrorString(error), cudaGetErrorName(error));
}

CUcontext primary_context(int ordinal) {
  [[maybe_unused]] static const bool once = look_up_driver();
  // The driver numbers its errors as the runtime does.
  CUdevice device = 0;
  check(static_cast<cudaError_t>(driver.get_device(&device, ordinal)), "finding the GPU");
  CUcontext context = nullptr;
  check(static_cast<cudaError_t>(driver.retain(&context, device)), "creating a context");
  return context;
}

// If this fails, so does the call that follows.
Current::Current(CUcontext context) noexcept : pushed_(driver.push(context) == CUDA_SUCCESS) {}

Current::~Current() {
  CUcontext popped = nullptr;
  if (pushed_) driver.pop(&popped);
}

// Exit handlers and static destructors run in the reverse order of their registration.
void watch_for_exit() {
  std::atexit([] { ending = true; });
}

bool process_is_ending() { return ending; }

}  // namespace sprat::cuda::module
