#include "tests/backends/harness.hpp"

#include <absl/cleanup/cleanup.h>

#include <catch2/catch_test_macros.hpp>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "ops/movement/movement.hpp"
#include "runtime/run/context.hpp"
#include "tests/backends/harness_gpu.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

// Most problems need new kernels, which take the simulated device a quarter of a second each to compile.
constexpr int gpu_seeds = 10;

std::optional<int> current_seed;

std::vector<cpu::Cpu> processors(bool widest_tiles) {
  std::vector<cpu::Cpu> all;
  for (const cpu::Isa isa : {cpu::Isa::baseline, cpu::Isa::avx2, cpu::Isa::avx512}) {
    if (isa <= cpu::best_isa()) all.emplace_back(cpu::Cpu::with(isa)).has_spare_adders = isa != cpu::Isa::baseline;
  }
#ifdef __x86_64__
  if (all.size() > 1) all[1].has_vnni = __builtin_cpu_supports("avxvnni");  // Even where AVX2 is not the widest.
#endif
  if (widest_tiles) all.push_back({all.back().isa, &portable_avx512_leaves(), 48 << 10, 1 << 20});
  for (size_t i = 0, count = all.size(); i < count; ++i) {
    all.push_back({.isa = all[i].isa, .gemm = all[i].gemm, .l1_bytes = 8 << 10, .l2_bytes = 64 << 10});
  }
  return all;
}

std::vector<Tensor> run_on(const cpu::Cpu& processor, int threads, const Graph& source, Tensors inputs,
                           const Trial& trial) {
  const std::string& kernel = trial.kernel;
  std::vector<std::optional<Fact>> facts;
  for (const Port& input : source.inputs()) facts.emplace_back(input.value.fact());
  cpu::ThreadPool pool(threads);
  const auto backend = cpu::make_backend(processor, pool);
  Compiler compiler{{.layout = trial.layout}, *backend};
  const auto plan = compile(*specialize(source, facts), compiler);
  std::vector<Tensor> outputs(source.outputs().size());
  std::vector<StepTime> steps;
  Context(*plan, compiler).run(inputs, outputs, {.profile = &steps});
  const auto has_kernel = [&](const StepTime& step) { return step.kernel.find(kernel) != std::string::npos; };
  CHECK((steps.empty() ? kernel.empty() : std::ranges::any_of(steps, has_kernel)));
  CHECK(std::ranges::count(steps, "reference", &StepTime::kernel) == 0);
  return outputs;
}

Extents shuffled_axes(Random& random, int rank) {
  Extents axes = all_axes(rank);
  for (int i = rank - 1; i > 0; --i) std::swap(axes[i], axes[random.between(0, i)]);
  return axes;
}

void check_on_cpu(const Trial& trial, const Graph& graph) {
  Random random(3);
  const std::vector<Tensor> inputs = make_inputs(trial, graph, random);
  const std::vector<Tensor> wanted = run(graph, inputs);
  for (const cpu::Cpu& processor : processors(trial.widest_tiles)) {
    INFO(outline(graph) << " on " << name_of(processor.isa) << " with " << processor.l2_bytes << " bytes of L2");
    const std::vector<Tensor> alone = run_on(processor, 1, graph, inputs, trial);
    const std::vector<Tensor> together = run_on(processor, 3, graph, inputs, trial);
    for (size_t i = 0; i < wanted.size(); ++i) {
      check_close(alone[i], wanted[i], trial.tolerance);
      check_close(together[i], alone[i], 0);
    }
  }
}

}  // namespace

void check_kernel(const Trial& trial, const Recipe& recipe) {
  const bool on_gpu = setting("SPRAT_TEST_DEVICE") != "cpu" &&
                      (current_seed.value_or(0) < gpu_seeds || setting("SPRAT_TEST_SEEDS") == "all");
  const bool on_cpu = setting("SPRAT_TEST_DEVICE") != "gpu";
  const std::shared_ptr<const Graph> graph = Subject::build(recipe);
  if (on_cpu) check_on_cpu(trial, *graph);
  if (on_gpu && has_gpu()) check_on_gpu(trial, graph, current_seed);
}

void check_cpu_kernel(const Trial& trial, const Recipe& recipe) { check_on_cpu(trial, *Subject::build(recipe)); }

void check_gpu_kernel(const Trial& trial, const Recipe& recipe) {
  require_gpu();
  check_on_gpu(trial, Subject::build(recipe), current_seed);
}

void for_seeds(int count, const std::function<void(Random& random)>& body) {
  const absl::Cleanup forget = [] { current_seed.reset(); };
  for (int seed = 0; seed < count; ++seed) {
    INFO("seed " << seed);
    Random random(seed);
    current_seed = seed;
    body(random);
  }
}

std::vector<Tensor> make_inputs(const Trial& trial, const Graph& graph, Random& random) {
  std::vector<Tensor> inputs;
  for (const Port& input : graph.inputs()) {
    const Fact& fact = input.value.fact();
    inputs.push_back(trial.input ? trial.input(fact) : random.tensor(fact.shape.extents(), -1, 1, fact.element));
  }
  return inputs;
}

Value random_epilogue(Builder& b, Random& random, Value x, int channel_axis) {
  const Extents extents = x.shape().extents();
  Extents channels(x.rank(), 1);
  channels[channel_axis] = extents[channel_axis];
  if (random.chance(0.2)) x = x * b.input(Shape(channels));
  if (random.chance(0.7)) x = x + b.weights(channels);
  if (random.chance(0.4)) x = x + apply(Function::abs, scattered_input(b, random, extents));
  if (random.chance(0.4)) x = relu(x);
  if (random.chance(0.3)) x = apply(random.one_of({Function::silu, Function::gelu, Function::tanh}), x);
  if (random.chance(0.3)) {
    Extents some = extents;
    for (int64_t& size : some) size = random.chance(0.5) ? size : 1;
    x = x * scattered_input(b, random, some);
  }
  return x;
}

Value scattered_input(Builder& b, Random& random, const Extents& extents, Element element) {
  if (extents.empty() || random.chance(0.3)) return b.input(Shape(extents), element);
  const Extents axes = shuffled_axes(random, extents.rank());
  Extents stored(extents.size());
  for (int axis = 0; axis < extents.rank(); ++axis) stored[axes[axis]] = extents[axis];
  const int cut = static_cast<int>(random.between(0, extents.rank() - 1));
  const int64_t gap = random.between(0, 2);
  stored[cut] += gap;
  return transpose(slice(b.input(Shape(stored), element), cut, gap, stored[cut]), axes);
}

}  // namespace sprat::test
