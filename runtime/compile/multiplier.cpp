#include "runtime/compile/multiplier.hpp"

#include "backends/cpu/backend.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "runtime/run/context.hpp"

namespace sprat {

Multiplier multiplier_for(const Options& options) {
  return [&options](const Op& product, Tensors inputs) {
    Graph graph;
    Values constants;
    for (const Tensor& input : inputs) constants.push_back(graph.constant(input));
    graph.add_output("product", graph.emit(product, constants));

    const auto pool = options.pool ? options.pool : std::make_shared<cpu::ThreadPool>(options.threads);
    const auto backend = cpu::make_backend(cpu::Cpu::with(cpu::best_isa()), *pool, {}, Element::f32);
    Compiler compiler{{.threads = pool->threads(), .plain_arithmetic = true}, *backend};
    const std::unique_ptr<const Plan> plan = plan_of(graph, compiler);
    Tensor result;
    Context(*plan, compiler).run({}, {&result, 1}, {});
    return result;
  };
}

}  // namespace sprat
