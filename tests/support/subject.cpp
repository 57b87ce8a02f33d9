#include "tests/support/subject.hpp"

#include <algorithm>

namespace sprat::test {
namespace {

ImportedModel as_imported(const Graph& graph) {
  ImportedModel imported;
  std::vector<std::optional<Fact>> facts;
  for (const Port& input : graph.inputs()) {
    Declaration& declared = imported.summary.inputs.emplace_back(std::to_string(facts.size()));
    facts.emplace_back();
    if (!graph.is_typed(input.value)) continue;
    facts.back() = input.value.fact();
    declared.element = input.value.element();
    declared.shape = input.value.shape();
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) imported.summary.outputs.emplace_back(std::to_string(i));
  imported.graph = specialize(graph, facts);
  return imported;
}

}  // namespace

Subject::Subject(std::shared_ptr<const Graph> graph, const Options& options)
    : graph_(std::move(graph)), model_(as_imported(*graph_), options) {}

std::shared_ptr<const Graph> Subject::build(const Recipe& recipe) {
  Builder builder;
  builder.output(recipe(builder));
  return builder.share();
}

std::vector<Tensor> Subject::run(const std::vector<Tensor>& inputs, std::vector<StepTime>* steps) const {
  std::vector<Tensor> outputs(model_.summary().outputs.size());
  model_.run(inputs, outputs, {.profile = steps});
  return outputs;
}

std::string Subject::check(const std::vector<Tensor>& inputs) const {
  std::vector<StepTime> steps;
  const std::vector<Tensor> got = run(inputs, &steps);
  const std::vector<Tensor> wanted = reference(inputs);
  for (size_t i = 0; i < got.size(); ++i) check_close(got[i], wanted[i], 1e-4);
  std::string kernels;
  for (const StepTime& step : steps) kernels += (kernels.empty() ? "" : " ") + step.kernel;
  std::erase(kernels, '>');  // Which steps are chained depends on the CPU.
  kernels.erase(std::ranges::unique(kernels, [](char a, char b) { return a == ' ' && b == ' '; }).begin(),
                kernels.end());
  return kernels;
}

}  // namespace sprat::test
