#include "backends/cuda/backend.hpp"

#include <algorithm>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/queue.hpp"

namespace sprat::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  CudaBackend(Gpu& gpu, const Options& options, Executor& executor)
      : executor_(executor), device_{options, gpu, Weights(gpu, executor)} {}

  Place place() const override { return Place::gpu; }
  Element stored(Element element) const override {
    return element == Element::f32 ? device_.options.precision : element;
  }
  size_t alignment() const override { return buffer_alignment; }

  std::optional<Step> compile(const Problem& problem) override {
    if (!std::ranges::all_of(problem.inputs, is_plain, &Fact::element) || !is_plain(problem.output.element))
      return std::nullopt;
    for (const Kernel& kernel : Registered<Kernel>::all()) {
      if (!device_.allows(kernel.name)) continue;
      if (auto step = accept(kernel.name, kernel.offer(problem, device_), problem)) return step;
    }
    return std::nullopt;
  }

  Tensor keep(const Tensor& constant) override {
    const View view = device_.weights.upload(constant, Strided::dense(constant.extents()), constant.element());
    return {constant.element(), constant.extents(), unowned(view.bytes()), Place::gpu};
  }

  void finish_compiling() noexcept override { device_.weights.finish(); }

  Task copy(const View& from, const View& to) const override { return copy_task(from, to); }

  std::unique_ptr<Queue> make_queue() override { return cuda::make_queue(device_.gpu, device_.options, executor_); }
  size_t weight_bytes() const override { return device_.weights.bytes(); }

 private:
  Executor& executor_;
  Device device_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Gpu& gpu, const Options& options, Executor& executor) {
  return std::make_unique<CudaBackend>(gpu, options, executor);
}

Names names_to_disable() {
  Names names{"graphs"};
  for (const Kernel& kernel : Registered<Kernel>::all()) names.emplace(kernel.name);
  for (const std::string_view way : way_names) names.emplace(way);
  return names;
}

Names names_to_enable() { return {"branches", "early-launch", "separate-buffers"}; }

}  // namespace sprat::cuda
