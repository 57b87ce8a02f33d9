#include "backends/cpu/backend.hpp"

#include "backends/cpu/copy.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/queue.hpp"
#include "backends/cpu/sweep.hpp"

namespace sprat::cpu {
namespace {

constexpr std::string_view all_kernels = "cpu-kernels";
constexpr std::string_view amx = "cpu-amx";

class CpuBackend final : public PackingBackend {
 public:
  CpuBackend(const Cpu& cpu, Executor& executor, Names disabled, Element precision)
      : device_{cpu, executor, Weights(executor), precision}, disabled_(std::move(disabled)) {
    if (disabled_.contains(amx)) device_.cpu.has_amx = false;
  }

  Place place() const override { return Place::cpu; }
  int threads() const override { return device_.executor.threads(); }

  std::optional<Step> compile(const Problem& problem) override {
    for (const Kernel& kernel : Registered<Kernel>::all()) {
      if (disabled_.contains(all_kernels) || disabled_.contains(kernel.name)) continue;
      if (auto step = accept(kernel.name, kernel.offer(problem, device_), problem)) return step;
    }
    if (problem.epilogue) return std::nullopt;
    return reference_step(problem.op);
  }

  Tensor keep(const Tensor& constant) override {
    if (Tensor lasting = device_.weights.in_place(constant)) return lasting;
    const auto bytes = static_cast<int64_t>(constant.byte_size());
    std::byte* copy = device_.weights.allocate(divide_up(bytes, sizeof(float)))->data;
    constexpr auto page = static_cast<int64_t>(huge_page);
    parallel(device_.executor, static_cast<double>(bytes) / 64, divide_up(bytes, page), [&](Interval pages, int) {
      constant.move_bytes(pages.begin * page, std::min(pages.end * page, bytes), copy);
    });
    return {constant.element(), constant.extents(), unowned(copy)};
  }

  void finish_compiling() noexcept override { device_.weights.forget_constants(); }
  Task copy(const View& from, const View& to) const override { return copy_task(from, to); }
  std::optional<Task> chain(std::span<const Task* const> tasks) const override {
    return chain_task(tasks, device_.cpu.l2_bytes, device_.executor.threads());
  }
  std::unique_ptr<Queue> make_queue() override { return cpu::make_queue(device_.executor); }
  size_t weight_bytes() const override { return device_.weights.bytes(); }
  Weights& weights() override { return device_.weights; }

 private:
  Device device_;
  Names disabled_;
};

}  // namespace

std::unique_ptr<PackingBackend> make_backend(const Cpu& cpu, Executor& executor, Names disabled, Element precision) {
  return std::make_unique<CpuBackend>(cpu, executor, std::move(disabled), precision);
}

Names names_to_disable() {
  Names names{std::string(all_kernels), std::string(amx)};
  for (const Kernel& kernel : Registered<Kernel>::all()) names.emplace(kernel.name);
  return names;
}

}  // namespace sprat::cpu
