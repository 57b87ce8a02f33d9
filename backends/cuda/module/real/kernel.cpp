// Loads and launches our own kernels.
#include "backends/cuda/module/calls.hpp"
#include "backends/cuda/module/nvrtc.hpp"
#include "backends/cuda/module/real/stream.hpp"

namespace sprat::cuda::module {

struct Kernel {
  CUcontext context;
  bool can_start_early;
  std::string code;  // The driver may read it for as long as the library is loaded.
  Owned<cudaLibrary_t, cudaLibraryUnload> library;
  cudaKernel_t function = nullptr;
};

Kernel* compile(Device& device, const char* source) {
  const Current current(device.context);
  const int sm = device.properties.sm;
  auto kernel = std::make_unique<Kernel>(device.context, sm >= 90, compile_for(sm, source).code);
  check(cudaLibraryLoadData(&kernel->library.handle, kernel->code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading a kernel");
  check(cudaLibraryGetKernel(&kernel->function, kernel->library, "run"), "finding a kernel");

  // This query also puts the code on the GPU, which would otherwise happen at the first launch.
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel->function), "loading a kernel");
  // Unless it asks, a kernel may have only 48 KB.
  const int shared_bytes = device.properties.shared_bytes - attributes.sharedSizeBytes;
  check(cudaKernelSetAttributeForDevice(kernel->function, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes,
                                        device.ordinal),
        "giving a kernel shared memory");
  return kernel.release();
}

void destroy_kernel(Kernel* kernel) noexcept { destroy(kernel); }

void launch(Stream& stream, Kernel& kernel, const Grid& grid, bool early, const Call& call) {
  const Current current(stream.context);
  cudaLaunchAttribute start_early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  start_early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = {grid.x, grid.y, grid.z},
                                  .blockDim = {grid.threads, 1, 1},
                                  .dynamicSmemBytes = grid.shared_bytes,
                                  .stream = stream.target(),
                                  .attrs = &start_early,
                                  .numAttrs = early && kernel.can_start_early ? 1U : 0U};
  void* arguments[] = {const_cast<void*>(call.arguments)};
  check(cudaLaunchKernelExC(&config, kernel.function, arguments), "launching a kernel");
  stream.note_call();
}

}  // namespace sprat::cuda::module
