// Plans with the real cuDNN for an H100 that is only described.
#include <dlfcn.h>

#include <filesystem>
#include <fstream>

#include "backends/cuda/module/engines.hpp"
#include "tests/simulator/compiler.hpp"
#include "tests/simulator/libraries_graph.hpp"

namespace sprat::cuda::module {
namespace {

// Not read from a card. SPRAT_CUDA_DESCRIBE makes the real device write one of these.
constexpr CudnnTarget h100{.sm = 90, .description = R"({
  "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "multiProcessorCount": 132, "warpSize": 32,
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "oversizedSharedMemoryPerBlock": 0, "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxCtasPerSM": 32,
  "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxBlockSize": [1024, 1024, 64],
  "maxGridSize": [2147483647, 65535, 65535], "totalGlobalMem": 85000000000, "l2CacheSize": 52428800,
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0,
  "cudaDeviceId": 0, "driverVer": 13000})"};

// cuDNN opens libcuda.so.1 by name, and finds the toolkit's stub if that is already loaded.
void load_driver_stub() {
  static void* const stub = dlopen(SPRAT_DRIVER_STUB, RTLD_NOW);
  fault_unless(stub != nullptr, "the simulated device cannot load the CUDA toolkit's {}", SPRAT_DRIVER_STUB);
}

// An engine that cuDNN compiles gets as far as the driver, which counts as accepted. That takes a second, so an empty
// file remembers it.
uint64_t build(CudnnGraph& graph, const std::string& json, const Engine& engine) {
  if (!engine.compiles) return graph.build(engine);
  // The JSON has the versions of cuDNN and of its frontend.
  const size_t key = std::hash<std::string>()(text("{}{}{}", h100.description, json, engine.name));
  const std::filesystem::path accepted = simulator::cache_folder() / text("cudnn-{:016x}", key);
  if (std::filesystem::exists(accepted)) return engine.workspace_bytes;
  try {
    graph.build(engine);
  } catch (const Failure& failure) {
    if (std::string_view(failure.what()).find("cuLibraryLoadData") == std::string_view::npos) throw;
  }
  std::ofstream(accepted).flush();
  return engine.workspace_bytes;
}

}  // namespace

std::unique_ptr<Computation> plan_with_cudnn(const Operation& operation) {
  load_driver_stub();
  CudnnGraph graph(operation, h100);
  const std::string json = graph.json();
  auto computation = interpret_graph(json);
  computation->facts =
      choose_engine(operation, graph, [&](const Engine& engine) { return build(graph, json, engine); });
  return computation;
}

}  // namespace sprat::cuda::module
