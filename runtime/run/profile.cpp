#include "runtime/run/profile.hpp"

#include <numeric>

#include "runtime/run/explanation.hpp"

namespace sprat {

void Profile::add_block(const Block& block, const Binding& binding, std::span<const double> seconds) {
  if (explanation_ != nullptr) explanation_->add(block, binding);
  double clock = std::max(0.0, now() - std::reduce(seconds.begin(), seconds.end()));
  for (size_t i = 0; i < seconds.size(); clock += seconds[i++]) {
    const Task& task = binding.schedule.tasks[i];
    const Binding::Origin& origin = binding.origins[i];
    StepTime& step = steps_.emplace_back(
        StepTime{.kernel = task.kernel,
                 .output = text("{}{}", origin.element, origin.extents),
                 .place = block.backend->place(),
                 .start_seconds = clock,
                 .seconds = seconds[i],
                 .flops = task.flops,
                 .precision = task.precision.empty() ? precision_name(origin.element) : task.precision});
    for (const Block::Instruction& instruction : origin.instructions) {
      step.operation += (step.operation.empty() ? "" : " > ") + instruction.operation;
      step.origins.insert(step.origins.end(), instruction.origins.begin(), instruction.origins.end());
    }
    if (step.operation.empty()) step.operation = "Identity";
  }
}

void Profile::add_eager(const Eager& eager, const Tensor& output, double start_seconds) {
  if (explanation_ != nullptr) explanation_->add(eager, output);
  steps_.push_back({.operation = eager.procedure().name,
                    .kernel = "procedure",
                    .output = to_string(output),
                    .origins = eager.origins(),
                    .start_seconds = start_seconds,
                    .seconds = now() - start_seconds,
                    .precision = precision_name(output.element())});
}

void Profile::add_download(const Tensor& tensor, double start_seconds) {
  steps_.push_back({.operation = "Download",
                    .kernel = "copy",
                    .output = to_string(tensor),
                    .place = Place::gpu,
                    .start_seconds = start_seconds,
                    .seconds = now() - start_seconds,
                    .precision = precision_name(tensor.element())});
}

}  // namespace sprat
