// Turns an explanation and the passes' journal into the C API's records.
#include "runtime/run/explanation.hpp"

#include <sprat/inside.h>

#include <array>

#include "runtime/api/boundary.hpp"
#include "runtime/api/model.hpp"
#include "runtime/api/tensor.hpp"

using namespace sprat;
using namespace sprat::api;

namespace {

sprat_planned_step expose(const Explanation::Step& step, Storage& storage) {
  return {step.operation.c_str(), step.kernel.c_str(), step.tasks.c_str(), step.output.c_str(),
          step.layout.c_str(),    step.memory.c_str(), step.offset,        storage.strings(step.origins),
          step.origins.size()};
}

sprat_stage expose(const Explanation::Stage& stage, Storage& storage) {
  const auto expose_step = [&](const Explanation::Step& step) { return expose(step, storage); };
  const auto expose_buffer = [](const Schedule::Placed& placed) {
    return sprat_buffer{placed.offset, placed.bytes, placed.steps.begin, placed.steps.end - 1};
  };
  return {.device = device_of(stage.place),
          .runs = stage.runs,
          .steps = storage.pointers(stage.steps, expose_step),
          .step_count = stage.steps.size(),
          .buffers = storage.array(stage.buffers, expose_buffer),
          .buffer_count = stage.buffers.size(),
          .arena_bytes = stage.arena_bytes,
          .live_bytes = stage.live_bytes};
}

// By whom, of which node, and why.
using Refusals = std::vector<std::array<std::string, 3>>;

// Rules run in several passes, and a kernel may be asked twice, so each refusal is kept once.
Refusals refusals_in(const Explanation& explanation, const Journal& journal) {
  Refusals refusals;
  std::set<Refusals::value_type> seen;
  const auto add = [&](std::string by, std::string node, std::string_view reason) {
    const auto [entry, is_new] = seen.insert({std::move(by), std::move(node), std::string(reason)});
    if (is_new) refusals.push_back(*entry);
  };
  for (const auto& [rule, origin, reason] : journal.refusals) add(switch_name(rule), origin, reason);
  for (const Explanation::Stage& stage : explanation.stages()) {
    for (const Explanation::Step& step : stage.steps) {
      for (const auto [kernel, reason] : step.refusals) {
        add(std::string(kernel), step.origins.empty() ? "" : step.origins.front(), reason);
      }
    }
  }
  return refusals;
}

sprat_explanation expose(Explanation explanation, const Journal& journal, Storage& storage) {
  const Refusals& refusals = *storage.keep(refusals_in(explanation, journal));
  const std::vector<Explanation::Stage>& stages = storage.keep(std::move(explanation))->stages();
  const auto expose_stage = [&](const Explanation::Stage& stage) { return expose(stage, storage); };
  const auto expose_rule = [&](const auto& entry) {
    return sprat_named_number{storage.keep(switch_name(entry.first))->c_str(), entry.second};
  };
  const auto expose_refusal = [](const Refusals::value_type& refusal) {
    return sprat_refusal{refusal[0].c_str(), refusal[1].c_str(), refusal[2].c_str()};
  };
  return {storage.pointers(stages, expose_stage),       stages.size(),
          storage.array(journal.rewrites, expose_rule), journal.rewrites.size(),
          storage.pointers(refusals, expose_refusal),   refusals.size()};
}

}  // namespace

sprat_error* sprat_model_explain(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                 const sprat_explanation** explanation) {
  return guarded([&] {
    const sprat_explanation*& result = cleared(explanation, "explanation");
    std::vector<StepTime> times;
    Explanation stages;
    non_null(model, "model")->run(inputs, input_count, {.profile = &times, .explanation = &stages});
    result = make_owned<sprat_explanation>(
        [&](Storage& storage) { return expose(std::move(stages), model->model.journal(), storage); });
  });
}

void sprat_explanation_destroy(const sprat_explanation* explanation) { destroy(explanation); }
