// The rules by which cuDNN's engines qualify, and their order.
#include "backends/cuda/module/engines.hpp"

#include <algorithm>
#include <set>

#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {
namespace {

// Refusing such a convolution costs only a launch for the epilogue, which is less than a slow engine does.
bool has_epilogue(const Operation& operation) {
  return operation.kind == Operation::Kind::convolution &&
         (exists(operation.addend) || exists(operation.bias) || operation.activation != Activation::none);
}

bool qualifies(const Engine& engine, const Operation& operation) {
  if (engine.inexact || engine.workspace_bytes > operation.workspace_limit) return false;
  if (operation.kind == Operation::Kind::attention) return true;
  if (engine.compiles && !operation.may_compile) return false;
  // Tensor cores round f32 to TF32.
  if (operation.x.element == Element::f32) return !engine.tensor_cores;
  // Winograd's transforms would be rounded to 16 bits.
  return !engine.winograd && (engine.tensor_cores || !has_epilogue(operation));
}

}  // namespace

PlanFacts choose_engine(const Operation& operation, CudnnGraph& graph,
                        const std::function<uint64_t(const Engine&)>& build) {
  std::vector<Engine> engines = graph.find_engines(operation.may_compile || !has_epilogue(operation));
  // The list of fallbacks repeats some of the heuristic's.
  std::set<std::string> seen;
  std::erase_if(
      engines, [&](const Engine& engine) { return !qualifies(engine, operation) || !seen.insert(engine.name).second; });
  std::ranges::stable_partition(engines, &Engine::tensor_cores);

  std::string reason = text("only {} qualify", engines.size());
  for (size_t i = operation.engine; i < engines.size(); ++i) {
    try {
      PlanFacts facts{.workspace_bytes = build(engines[i])};
      refuse_unless(facts.workspace_bytes <= operation.workspace_limit, "its workspace is too large");
      set_text(facts.engine, engines[i].name + (engines[i].tensor_cores ? " on tensor cores" : ""));
      return facts;
    } catch (const Failure& failure) {
      if (failure.status != Status::refused) throw;
      reason = failure.what();
    }
  }
  fail(Status::refused, "cuDNN has no engine number {}: {}", operation.engine, reason);
}

}  // namespace sprat::cuda::module
