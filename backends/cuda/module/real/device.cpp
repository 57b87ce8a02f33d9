// Opens a GPU or says what is missing, and allocates its memory.
#include "backends/cuda/module/real/device.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "backends/cuda/module/calls.hpp"
#include "backends/cuda/module/cudnn_graph.hpp"
#include "backends/cuda/module/matmul.hpp"
#include "backends/cuda/module/nvrtc.hpp"
#include "backends/cuda/module/versions.hpp"

namespace sprat::cuda::module {
namespace {

constexpr int oldest_driver = 13000;
constexpr size_t oldest_cudnn = 91400;

// The newest CUDA that the driver supports: "13.0".
std::string require_driver() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) {
    fail(Status::fault, "no NVIDIA driver is installed (libcuda.so.1); CUDA needs release 580 or later");
  }
  std::string dotted = text("{}.{}", version / 1000, version / 10 % 100);
  if (version < oldest_driver) {
    fail(Status::fault, "the NVIDIA driver supports only CUDA {}; CUDA 13.0 needs release 580 or later", dotted);
  }
  return dotted;
}

void require_gpu(int ordinal) {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorNoDevice) fail(Status::fault, "the NVIDIA driver finds no GPU");
  check(error, "starting the NVIDIA driver");
  if (ordinal < 0 || ordinal >= count) {
    fail(Status::fault, "there is no GPU number {}: the NVIDIA driver finds {}, numbered from 0", ordinal, count);
  }
}

Properties properties_of(int ordinal) {
  const std::string driver = require_driver();
  require_gpu(ordinal);
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, ordinal), "reading the GPU's properties");
  Properties properties{.sm = gpu.major * 10 + gpu.minor,
                        .multiprocessors = gpu.multiProcessorCount,
                        .shared_bytes = static_cast<int64_t>(gpu.sharedMemPerBlockOptin),
                        .memory_bytes = static_cast<int64_t>(gpu.totalGlobalMem)};
  set_text(properties.name, gpu.name);
  set_text(properties.libraries, text("driver for CUDA {}, NVRTC {}, {}", driver, nvrtc_version(), library_versions()));

  if (properties.sm < oldest_sm) {
    fail(Status::fault, "the GPU ({}) has compute capability {}.{}; 8.0 or later is needed", properties.name, gpu.major,
         gpu.minor);
  }
  if (cudnnGetVersion() < oldest_cudnn) {
    fail(Status::fault, "cuDNN 9.14 or later is needed, but these were loaded: {}", library_versions());
  }
  return properties;
}

// The description lets the simulated device plan for this GPU.
void describe_if_asked(Device& device) {
  const char* path = std::getenv("SPRAT_CUDA_DESCRIBE");
  if (!path) return;
  const std::string description = description_of(BorrowedHandles(device)->cudnn, device.ordinal);
  if (!(std::ofstream(path) << description << '\n' << std::flush)) {
    fail(Status::fault, "cannot write {}, which SPRAT_CUDA_DESCRIBE names", path);
  }
}

}  // namespace

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const bool no_memory = status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                         status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  fail(no_memory ? Status::no_memory : Status::refused, "cuDNN: {}", cudnnGetErrorString(status));
}

Handles::Handles() {
  check(cudnnCreate(&cudnn.handle));
  check(cublasLtCreate(&cublas.handle));
}

BorrowedHandles::BorrowedHandles(Device& device) : device_(device) {
  const std::lock_guard lock(device.mutex);
  if (device.spare_handles.empty()) device.spare_handles.push_back(std::make_unique<Handles>());
  handles_ = std::move(device.spare_handles.back());
  device.spare_handles.pop_back();
}

BorrowedHandles::~BorrowedHandles() {
  cudnnSetStream(handles_->cudnn, nullptr);  // Its last stream may soon be gone.
  const std::lock_guard lock(device_.mutex);
  device_.spare_handles.push_back(std::move(handles_));
}

Device* open(int ordinal, Properties& properties) {
  properties = properties_of(ordinal);
  CUcontext context = primary_context(ordinal);
  const Current current(context);
  auto device = std::make_unique<Device>(context, ordinal, properties);
  // A library that cannot start should say so now.
  device->spare_handles.push_back(std::make_unique<Handles>());
  describe_if_asked(*device);
  watch_for_exit();
  return device.release();
}

void close(Device* device) noexcept { destroy(device); }

void* allocate(Device& device, size_t bytes, bool pinned) {
  const Current current(device.context);
  void* memory = nullptr;
  bytes = std::max<size_t>(bytes, 1);
  check(pinned ? cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) : cudaMalloc(&memory, bytes),
        text("allocating {} bytes of {} memory", bytes, pinned ? "pinned" : "GPU"));
  return memory;
}

// Both wait for the GPU implicitly. An explicit cudaDeviceSynchronize would break another thread's capture.
void release(Device* device, void* memory, bool pinned) noexcept {
  if (process_is_ending()) return;
  const Current current(device->context);
  (pinned ? cudaFreeHost : cudaFree)(memory);
}

bool owns(Device& device, const void* address) {
  const Current current(device.context);
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "looking up an address");
  return attributes.type == cudaMemoryTypeManaged ||
         (attributes.type == cudaMemoryTypeDevice && attributes.device == device.ordinal);
}

}  // namespace sprat::cuda::module
