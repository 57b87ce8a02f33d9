#include "backends/cuda/gpu.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "backends/cuda/source.hpp"
#include "ops/core/log.hpp"

namespace sprat::cuda {
namespace {

// Beyond this many, the plans that no binding holds are forgotten.
constexpr size_t most_idle_plans = 4096;

std::string module_path() {
  if (const char* chosen = std::getenv("SPRAT_CUDA_MODULE"); chosen != nullptr && *chosen != '\0') return chosen;
  Dl_info own{};
  dladdr(reinterpret_cast<const void*>(&module_path), &own);
  return std::filesystem::path(own.dli_fname).replace_filename("libsprat_cuda.so");
}

}  // namespace

const module::Table& load_module() {
  const std::string path = module_path();
  // It is never closed: CUDA's libraries do not survive being unloaded.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const bool exists = std::filesystem::exists(path);
    fail(ErrorCode::device, "CUDA is not available: {}: {}",
         exists ? "a library that sprat's CUDA module needs cannot be loaded"
                : "sprat's CUDA module is missing, as when sprat is built without the CUDA toolkit",
         dlerror());
  }
  auto* entry = reinterpret_cast<decltype(&sprat_cuda_table)>(dlsym(library, "sprat_cuda_table"));
  if (entry == nullptr || entry()->version != module::Table::this_version) {
    fail(ErrorCode::device, "CUDA is not available: {} is not the CUDA module of this version of sprat", path);
  }
  return *entry();
}

Gpu::Gpu(const module::Table& table, int ordinal) : table_(table) {
  module::Device* device = nullptr;
  if (table.open(ordinal, &device, &properties_) != module::Status::ok) {
    fail(ErrorCode::device, "CUDA is not available: {}", table.last_message());
  }
  device_ = {device, table.close};
}

void Gpu::check(module::Status status) const {
  if (status == module::Status::ok) return;
  const std::string message = table_.last_message();
  if (status == module::Status::refused) throw Refusal(text("the GPU refuses a call: {}", message));
  if (status == module::Status::no_memory) fail(ErrorCode::too_large, "the GPU is out of memory: {}", message);
  fail(ErrorCode::device, "the GPU has failed: {}", message);
}

std::shared_ptr<std::byte> Gpu::allocate(size_t bytes, bool pinned) const {
  void* memory = nullptr;
  check(table_.allocate(device(), std::max<size_t>(bytes, 1), pinned, &memory));
  return {static_cast<std::byte*>(memory), [release = table_.release, device = device_, pinned](std::byte* address) {
            release(device.get(), address, pinned);
          }};
}

module::Kernel* Gpu::kernel(const std::string& definition) {
  std::unique_lock all(mutex_);
  Compiled& compiled = kernels_[definition];
  all.unlock();
  const std::scoped_lock lock(compiled.mutex);
  if (!compiled.kernel) {
    module::Kernel* kernel = nullptr;
    check(table_.compile(device(), with_headers(definition).c_str(), &kernel));
    compiled.kernel = {kernel, table_.destroy_kernel};
  }
  return compiled.kernel.get();
}

std::shared_ptr<const Plan> Gpu::plan(const module::Operation& operation) {
  const std::scoped_lock lock(planning_mutex_);
  if (const auto known = plans_.find(operation); known != plans_.end()) return known->second;
  if (plans_.size() >= most_idle_plans) {
    std::erase_if(plans_, [](const auto& entry) { return entry.second.use_count() <= 1; });
  }
  module::Plan* handle = nullptr;
  module::PlanFacts facts{};
  const module::Status status = table_.plan(device(), &operation, &handle, &facts);
  if (status == module::Status::refused) {
    if (is_logged(LogLevel::debug)) log(LogLevel::debug, text("a library refuses a plan: {}", table_.last_message()));
    return plans_[operation] = nullptr;
  }
  check(status);
  return plans_[operation] = std::make_shared<Plan>(Plan{{handle, table_.destroy_plan}, facts});
}

}  // namespace sprat::cuda
