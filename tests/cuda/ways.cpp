#include "tests/cuda/ways.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/cuda/backend.hpp"
#include "ops/movement/movement.hpp"
#include "runtime/run/context.hpp"

namespace sprat::test {
namespace {

// A model of one block, whose steps can be made to take any of their ways.
class Forced {
 public:
  Forced(const Graph& graph, Element precision) : options_{.place = Place::gpu, .precision = precision} {
    std::vector<std::optional<Fact>> facts;
    for (const Port& input : graph.inputs()) facts.emplace_back(input.value.fact());
    plan_ = compile(*specialize(graph, facts), compiler_);
    REQUIRE(plan_->stages.size() == 1);
  }

  std::unique_ptr<Binding> bind(Tensors inputs, int way) const {
    return bind_block(block(), in_order(inputs), Picks(block().instructions.size(), way));
  }

  // Of the step that has a choice: "cublas gemm, epilogue".
  std::string kernels_of(const Binding& binding) const {
    const auto step = std::ranges::max_element(binding.choices, {}, &Binding::Choice::ways) - binding.choices.begin();
    std::string kernels;
    for (size_t i = 0; i < binding.origins.size(); ++i) {
      if (binding.origins[i].instructions.data() != &block().instructions[step]) continue;
      kernels += (kernels.empty() ? "" : ", ") + binding.schedule.tasks[i].kernel;
    }
    // A copy at the end only arranges the model's output.
    return kernels.substr(0, kernels.find(", copy", kernels.rfind(',')));
  }

  // The context takes the picks for those of an earlier tuning.
  Tensor run(Tensors inputs, const Picks& picks) {
    std::string sizes;
    for (const Tensor& input : in_order(inputs)) sizes += to_string(input);
    block().tuned->picks = {{sizes, picks}};
    Tensor output;
    Context(*plan_, compiler_).run(inputs, {&output, 1}, {});
    REQUIRE(block().tuned->picks.size() == 1);
    return output;
  }

 private:
  const Block& block() const { return std::get<Block>(plan_->stages.front().work); }

  std::vector<Tensor> in_order(Tensors inputs) const {
    std::vector<Tensor> ordered;
    for (const int value : plan_->stages.front().inputs) {
      ordered.push_back(inputs[std::ranges::find(plan_->inputs, value) - plan_->inputs.begin()]);
    }
    return ordered;
  }

  Options options_;
  cpu::Cpu processor_ = cpu::Cpu::with(cpu::best_isa());
  cpu::ThreadPool pool_{1};
  cuda::Gpu gpu_{cuda::load_module(), 0};
  std::unique_ptr<Backend> cpu_backend_ = cpu::make_backend(processor_, pool_);
  std::unique_ptr<Backend> gpu_backend_ = cuda::make_backend(gpu_, options_, pool_);
  Compiler compiler_{{.place = Place::gpu, .tune = true}, *cpu_backend_, gpu_backend_.get()};
  std::unique_ptr<const Plan> plan_;
};

}  // namespace

Tensor eighths(const Extents& extents, uint64_t seed) {
  Tensor tensor = Random(seed).tensor(extents, -8, 8);
  for (float& value : std::span(tensor.data<float>(), tensor.count())) value = std::round(value) / 8;
  return tensor;
}

Value weights(Builder& b, const Extents& extents) {
  return b.graph().constant(eighths(extents, 100 + b.graph().value_count()));
}

Value stored(Builder& b, const Extents& extents) { return apply(Function::neg, b.input(Shape(extents))); }
Value stored_image(Builder& b, int64_t count, int64_t channels, int64_t height, int64_t width) {
  return transpose(stored(b, {count, height, width, channels}), {0, 3, 1, 2});
}

Value inner(Value y) { return transpose(y, with_innermost(all_axes(y.rank()), 0)); }

void check_ways(const Check& check, const Recipe& recipe) {
  require_gpu();
  Builder builder;
  builder.output(recipe(builder));
  const Graph& graph = builder.graph();
  std::vector<Tensor> inputs;
  for (const Port& input : graph.inputs()) inputs.push_back(eighths(input.value.shape().extents(), inputs.size()));
  if (check.spoil) check.spoil(inputs);
  const Tensor wanted = run(graph, inputs).front();
  const double tolerance = check.precision == Element::f32 ? 1e-5 : check.precision == Element::f16 ? 3e-3 : 4e-2;

  Forced model(graph, check.precision);
  Names offered;
  for (int way = 0, ways = 1; way < ways; ++way) {
    const auto binding = model.bind(inputs, way);
    ways = std::ranges::max(binding->choices, {}, &Binding::Choice::ways).ways;
    const std::string kernels = model.kernels_of(*binding);
    if (!offered.insert(kernels).second || std::ranges::count(check.ways, kernels) == 0) continue;
    INFO(kernels << " in " << to_string(check.precision));
    check_close(model.run(inputs, binding->picks()), wanted, tolerance);
  }
  CAPTURE(offered);
  for (const std::string& way : check.ways) {
    CAPTURE(way);
    CHECK(offered.contains(way));
  }
}

}  // namespace sprat::test
