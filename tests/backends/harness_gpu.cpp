#include "tests/backends/harness_gpu.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdlib>
#include <ranges>

#include "ops/algebra/matmul.hpp"
#include "ops/gradients/conv.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

constexpr const char* no_gpu = "nothing is tested on a GPU: sprat was built without the CUDA toolkit";

struct Variant {
  Element precision;
  Names disabled;

  bool operator==(const Variant&) const = default;
};

bool may_use_libraries(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    return node->as<MatMul>() || node->as<Attention>() || node->as<Conv>() || node->as<ConvTranspose>() ||
           node->as<ConvGradInput>() || node->as<ConvGradWeight>();
  });
}

std::vector<Variant> variants_of(const GpuTrial& trial, const Graph& graph) {
  const Names bare_libraries{"library-epilogues"};
  const Names own_kernels{"cudnn", "cublas"};
  const Names plain_kernels{"cudnn", "cublas", "tensor-cores"};
  // The first few seeds must meet each precision and each fallback.
  const Variant all[] = {{Element::f32, {}},
                         {Element::f16, {}},
                         {Element::f16, own_kernels},
                         {Element::f32, own_kernels},
                         {Element::bf16, bare_libraries},
                         {Element::f16, plain_kernels},
                         {Element::bf16, own_kernels},
                         {Element::f32, bare_libraries},
                         {Element::bf16, {}},
                         {Element::f16, bare_libraries}};
  const bool falls_back = trial.kernel.empty() && may_use_libraries(graph);
  std::vector<Variant> variants;
  for (Variant variant : all) {
    if (!falls_back) variant.disabled.clear();
    variant.disabled.insert(trial.disabled.begin(), trial.disabled.end());
    const bool is_wanted = std::ranges::count(trial.precisions, variant.precision) > 0;
    if (is_wanted && std::ranges::count(variants, variant) == 0) variants.push_back(variant);
  }
  return variants;
}

Names enabled_features() {
  Names names;
  for (const auto name : std::views::split(setting("SPRAT_TEST_ENABLE"), ',')) names.emplace(name.begin(), name.end());
  return names;
}

// As the GPU stores it: a finite value stays finite.
Tensor rounded(const Tensor& tensor, Element precision) {
  if (tensor.element() != Element::f32 || precision == Element::f32) return tensor;
  const float largest = precision == Element::f16 ? 65504.0F : 0x1.FEp127F;
  const Tensor result(Element::f32, tensor.extents());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto value = tensor.get<float>(i);
    const float held = std::isinf(value) ? value : std::clamp(value, -largest, largest);
    result.set(i, precision == Element::f16 ? float{convert<Half>(held)} : float{convert<Bfloat>(held)});
  }
  return result;
}

// The reference, with every constant and every result rounded.
std::vector<Tensor> run_rounded(const Graph& graph, Tensors inputs, Element precision) {
  std::vector<Tensor> tensors(graph.value_count());
  const auto tensor_of = [&](Value value) { return tensors[value.id()] ? tensors[value.id()] : value.fact().constant; };
  for (size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs()[i].value.id()] = inputs[i];
  for (const Node* node : graph.nodes()) {
    REQUIRE(node->op());
    std::vector<Tensor> arguments;
    for (const Value input : node->inputs) {
      const bool is_exact = node->op()->shaping().contains(static_cast<int>(arguments.size()));
      arguments.push_back(rounded(tensor_of(input), is_exact ? Element::f32 : precision));
    }
    tensors[node->outputs[0].id()] = evaluate(*node->op(), arguments);
  }
  std::vector<Tensor> outputs;
  for (const Port& output : graph.outputs()) outputs.push_back(rounded(tensor_of(output.value), precision));
  return outputs;
}

// No element may be further off than four times the rounded reference's worst, plus four roundings at the output's
// scale. Where rounding makes a result finite or not, either will do.
void check_narrow(const Tensor& got, const Tensor& want, const Tensor& rough, Element precision) {
  if (!is_float(want.element()) && rough == want) return check_close(got, want, 0);
  REQUIRE(to_string(got) == to_string(want));
  double scale = want.count() < 64 ? 1 : 0;  // A few elements may all be small by chance.
  double worst = 0;
  for (int64_t i = 0; i < want.count(); ++i) {
    const double error = std::abs(rough.get<double>(i) - want.get<double>(i));
    if (!std::isfinite(error)) continue;
    scale = std::max(scale, std::abs(want.get<double>(i)));
    worst = std::max(worst, error);
  }
  const double bound = 4 * (worst + scale * (precision == Element::f16 ? 0x1p-11 : 0x1p-8));
  const auto matches = [&](double a, double b) {
    return std::abs(a - b) <= bound || a == b || (std::isnan(a) && std::isnan(b));
  };
  for (int64_t i = 0; i < want.count(); ++i) {
    const auto value = got.get<double>(i);
    if (matches(value, want.get<double>(i)) || matches(value, rough.get<double>(i))) continue;
    FAIL(text("element {} of {} is {}, not within {} of {}", i, want, value, bound, want.get<double>(i)));
  }
}

class GpuCheck {
 public:
  GpuCheck(const Trial& trial, const std::shared_ptr<const Graph>& graph, const Variant& variant)
      : trial_(trial),
        graph_(*graph),
        precision_(variant.precision),
        subject_(graph, {.threads = 2,
                         .place = Place::gpu,
                         .precision = variant.precision,
                         .disabled = variant.disabled,
                         .enabled = enabled_features()}) {}

  // The first run launches directly, and later ones replay a graph.
  void run(bool replays) {
    const std::vector<Tensor> inputs = fresh_inputs();
    std::vector<StepTime> steps;
    const std::vector<Tensor> first = subject_.run(inputs, &steps);
    std::string kernels;
    for (const StepTime& step : steps) kernels += text("[{}: {}] ", step.operation, step.kernel);
    INFO("steps " << kernels);
    check_steps(steps);
    check_outputs(inputs, first);
    if (!replays) return;
    INFO("replayed");
    const std::vector<Tensor> others = fresh_inputs();
    check_outputs(others, subject_.run(others));
    const std::vector<Tensor> again = subject_.run(inputs);
    for (size_t i = 0; i < first.size(); ++i) check_close(again[i], first[i], 0);
  }

 private:
  // They are exact in the precision, so that only the kernels' own rounding counts.
  std::vector<Tensor> fresh_inputs() {
    std::vector<Tensor> inputs = make_inputs(trial_, graph_, random_);
    for (Tensor& input : inputs) input = rounded(input, precision_);
    return inputs;
  }

  void check_steps(const std::vector<StepTime>& steps) const {
    const std::string& wanted_kernel = trial_.gpu.kernel;
    const auto has_kernel = [&](const StepTime& step) { return step.kernel.find(wanted_kernel) != std::string::npos; };
    CAPTURE(wanted_kernel);
    CHECK((wanted_kernel.empty() || std::ranges::any_of(steps, has_kernel)));
    if (!trial_.gpu.may_use_cpu) CHECK(std::ranges::count(steps, Place::cpu, &StepTime::place) == 0);
  }

  void check_outputs(const std::vector<Tensor>& inputs, const std::vector<Tensor>& got) const {
    const std::vector<Tensor> wanted = subject_.reference(inputs);
    if (precision_ == Element::f32) {
      const double tolerance = trial_.gpu.tolerance > 0 ? trial_.gpu.tolerance : trial_.tolerance;
      for (size_t i = 0; i < got.size(); ++i) check_close(got[i], wanted[i], tolerance);
    } else {
      const std::vector<Tensor> rough = run_rounded(graph_, inputs, precision_);
      for (size_t i = 0; i < got.size(); ++i) check_narrow(got[i], wanted[i], rough[i], precision_);
    }
  }

  const Trial& trial_;
  const Graph& graph_;
  Element precision_;
  Subject subject_;
  Random random_{3};
};

}  // namespace

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool has_gpu() {
  static const bool found = [] {
#ifdef SPRAT_SIMULATED_GPU
    if (setting("SPRAT_CUDA_MODULE").empty()) setenv("SPRAT_CUDA_MODULE", SPRAT_SIMULATED_GPU, 1);
#endif
    if (setting("SPRAT_CUDA_MODULE").empty()) WARN(no_gpu);
    return !setting("SPRAT_CUDA_MODULE").empty();
  }();
  return found;
}

void require_gpu() {
  if (setting("SPRAT_TEST_DEVICE") == "cpu") SKIP("SPRAT_TEST_DEVICE leaves the GPU out");
  if (!has_gpu()) SKIP(no_gpu);
}

void check_on_gpu(const Trial& trial, const std::shared_ptr<const Graph>& graph, std::optional<int> seed) {
  std::vector<Variant> variants = variants_of(trial.gpu, *graph);
  REQUIRE_FALSE(variants.empty());
  if (seed) variants = {variants[*seed % variants.size()]};
  for (const Variant& variant : variants) {
    std::string disabled;
    for (const std::string& name : variant.disabled) disabled += " without " + name;
    INFO(outline(*graph) << " on the GPU in " << to_string(variant.precision) << disabled);
    GpuCheck(trial, graph, variant).run(seed ? *seed % 4 == 1 || *seed % 4 == 2 : &variant == variants.data());
  }
}

}  // namespace sprat::test
