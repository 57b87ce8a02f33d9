// Plans and executes the calls to cuDNN and cuBLASLt.
#include <atomic>
#include <cstring>

#include "backends/cuda/module/calls.hpp"
#include "backends/cuda/module/engines.hpp"
#include "backends/cuda/module/matmul.hpp"
#include "backends/cuda/module/real/stream.hpp"

namespace sprat::cuda::module {

struct Plan {
  CUcontext context;
  Operation operation;
  PlanFacts facts{};
  // A product has an algorithm, and the others a graph.
  cublasLtMatmulAlgo_t algorithm{};
  std::optional<CudnnGraph> graph;
  // cuDNN's plans are not safe to execute from two threads at once. Executing only enqueues, so it is held briefly.
  std::mutex mutex;
};

namespace {

std::string name_of(const cublasLtMatmulAlgo_t& algorithm) {
  const auto setting = [&](cublasLtMatmulAlgoConfigAttributes_t attribute) {
    int32_t value = 0;
    size_t written = 0;
    check(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, attribute, &value, sizeof(value), &written));
    return value;
  };
  return text("algo{}_tile={}_stages={}_splits={}", setting(CUBLASLT_ALGO_CONFIG_ID),
              setting(CUBLASLT_ALGO_CONFIG_TILE_ID), setting(CUBLASLT_ALGO_CONFIG_STAGES_ID),
              setting(CUBLASLT_ALGO_CONFIG_SPLITK_NUM));
}

void plan_product(Plan& plan, cublasLtHandle_t handle) {
  Matmul matmul(plan.operation);
  const int engine = plan.operation.engine;
  std::vector<cublasLtMatmulHeuristicResult_t> results(engine + 1);
  int count = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handle, &matmul.description, &matmul.a.layout, &matmul.b.layout,
                                       &matmul.c.layout, &matmul.d.layout, &matmul.preference, engine + 1,
                                       results.data(), &count));
  refuse_unless(engine < count, "cuBLASLt has no algorithm number {}: only {} qualify", engine, count);
  check(results[engine].state);
  plan.algorithm = results[engine].algo;
  plan.facts.workspace_bytes = results[engine].workspaceSize;
  set_text(plan.facts.engine, name_of(plan.algorithm));
}

void plan_graph(Plan& plan, const CudnnTarget& target) {
  CudnnGraph& graph = plan.graph.emplace(plan.operation, target);
  plan.facts = choose_engine(plan.operation, graph, [&](const Engine& engine) { return graph.build(engine); });
}

void enqueue(Plan& plan, const Pointers& pointers, const Handles& handles, cudaStream_t stream) {
  if (plan.graph) {
    check(cudnnSetStream(handles.cudnn, stream));
    const std::lock_guard lock(plan.mutex);
    plan.graph->execute(handles.cudnn, pointers);
    return;
  }
  Matmul matmul(plan.operation, pointers);
  check(cublasLtMatmul(handles.cublas, &matmul.description, &matmul.alpha, matmul.a.address, &matmul.a.layout,
                       matmul.b.address, &matmul.b.layout, &matmul.beta, matmul.c.address, &matmul.c.layout,
                       matmul.d.address, &matmul.d.layout, &plan.algorithm, pointers.workspace,
                       plan.facts.workspace_bytes, stream));
}

}  // namespace

Plan* plan(Device& device, const Operation& operation, PlanFacts& facts) {
  const Current current(device.context);
  const BorrowedHandles handles(device);
  auto plan = std::make_unique<Plan>(device.context, operation);
  if (operation.kind == Operation::Kind::product) {
    plan_product(*plan, handles->cublas);
  } else {
    plan_graph(*plan, {.sm = device.properties.sm, .handle = handles->cudnn});
  }
  // The first plan of each kind loads more of a library.
  static std::atomic<uint32_t> planned_kinds = 0;
  const uint32_t kind = 1U << static_cast<int>(operation.kind);
  if ((planned_kinds.fetch_or(kind) & kind) == 0) watch_for_exit();
  facts = plan->facts;
  return plan.release();
}

void destroy_plan(Plan* plan) noexcept { destroy(plan); }

void execute(Stream& stream, Plan& plan, const Call& call) {
  const Current current(stream.context);
  Pointers pointers;
  std::memcpy(&pointers, call.arguments, sizeof(pointers));
  try {
    enqueue(plan, pointers, *stream.handles, stream.target());
  } catch (const Failure&) {
    // The libraries' statuses do not tell whether the GPU is still sound. Waiting throws a fault if it is not.
    if (!stream.capture) wait(stream);
    throw;
  }
  stream.note_call();
}

}  // namespace sprat::cuda::module
