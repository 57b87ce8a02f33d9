// The simulated device's entries that make and destroy devices, memory, kernels and plans.
#include "backends/cuda/module/nvrtc.hpp"
#include "tests/simulator/compiler.hpp"
#include "tests/simulator/emulator.hpp"
#include "tests/simulator/libraries.hpp"
#include "tests/simulator/simulation.hpp"

namespace sprat::cuda::module {
namespace {

using simulator::Lock;
using simulator::simulation;

// As CUDA does, it lets the work that may use the object finish.
void destroy_when_idle(const void* object) {
  const Lock held = simulation().lock();
  simulation().run_all();
  simulation().destroy(object);
}

}  // namespace

Device* open(int ordinal, Properties& properties) {
  const Lock held = simulation().enter("open", nullptr);
  if (ordinal != 0) fail(Status::fault, "there is no GPU {}: the simulation has one", ordinal);
  properties = {.sm = simulation().sm,
                .multiprocessors = 132,
                .shared_bytes = simulator::most_shared_bytes,
                .memory_bytes = simulator::Memory::capacity};
  set_text(properties.name, simulation().computes ? "simulated H100" : "simulated H100 that only plans");
  set_text(properties.libraries, text("NVRTC {}, {}", nvrtc_version(), library_versions()));
  return simulation().adopt("open", nullptr, std::make_shared<Device>(properties.sm));
}

void close(Device* device) noexcept { destroy_when_idle(device); }

void* allocate(Device& device, size_t bytes, bool pinned) {
  const Lock held = simulation().enter("allocate", &device);
  refuse_unless(!simulator::spoils_capture(), "memory cannot be allocated during a capture");
  void* memory = simulation().memory.allocate(bytes, pinned, simulation().computes);
  return simulation().adopt("allocate", &device,
                            std::shared_ptr<void>(memory, [](void* start) { simulation().memory.release(start); }));
}

void release(Device* /*device*/, void* memory, bool /*pinned*/) noexcept {
  simulator::spoils_capture();
  destroy_when_idle(memory);
}

bool owns(Device& device, const void* address) {
  const Lock held = simulation().enter("owns", &device);
  return simulation().memory.is_on_device(address);
}

Kernel* compile(Device& device, const char* source) {
  simulation().enter("compile", &device);
  auto kernel = std::make_shared<Kernel>(simulator::kernel_name(source), nullptr);
  try {
    simulator::check_with_nvrtc(device.sm, source);
    if (simulation().computes) kernel->entry = &simulator::load_for_cpu(source);
  } catch (const Failure& failure) {
    fail(failure.status, "kernel {}: {}", kernel->name, failure.what());
  }
  const Lock held = simulation().lock();
  return simulation().adopt("compile", &device, kernel);
}

void destroy_kernel(Kernel* kernel) noexcept { destroy_when_idle(kernel); }

Plan* plan(Device& device, const Operation& operation, PlanFacts& facts) {
  simulation().enter("plan", &device);
  auto made = std::make_shared<Plan>(operation);
  facts = made->facts();
  const Lock held = simulation().lock();
  return simulation().adopt("plan", &device, made);
}

void destroy_plan(Plan* plan) noexcept { destroy_when_idle(plan); }

}  // namespace sprat::cuda::module
