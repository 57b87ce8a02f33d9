#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <limits>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "ops/algebra/matmul.hpp"
#include "runtime/run/context.hpp"
#include "tests/backends/harness.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

// oneDNN picks its own instructions, so the way to AMX also runs on a processor without it.
cpu::Cpu processor(bool amx = false) {
  cpu::Cpu found = cpu::Cpu::with(cpu::best_isa());
  if (!found.has_bf16) SKIP("this processor has no AVX512-BF16");
  found.has_amx = amx;
  return found;
}

struct Outcome {
  Tensor result;
  StepTime product;  // The step with the most arithmetic.
};

Outcome run_in_bf16(const cpu::Cpu& processor, int threads, const Graph& graph, Tensors inputs) {
  std::vector<std::optional<Fact>> facts;
  for (const Port& input : graph.inputs()) facts.emplace_back(input.value.fact());
  cpu::ThreadPool pool(threads);
  const auto backend = cpu::make_backend(processor, pool, {}, Element::bf16);
  Compiler compiler{{.layout = ImageLayout::nhwc}, *backend};
  compiler.options.precision = Element::bf16;
  const auto plan = compile(*specialize(graph, facts), compiler);
  std::vector<Tensor> outputs(1);
  std::vector<StepTime> steps;
  Context(*plan, compiler).run(inputs, outputs, {.profile = &steps});
  return {outputs[0], std::ranges::max(steps, {}, &StepTime::flops)};
}

Tensor rounded(const Tensor& tensor) {
  const Tensor result(Element::f32, tensor.extents());
  for (int64_t i = 0; i < tensor.count(); ++i)
    result.set(i, static_cast<float>(convert<Bfloat>(tensor.data<float>()[i])));
  return result;
}

// Rounding these changes nothing, so a product must be as close to the reference as one in f32.
Value exact_weights(Builder& b, Random& random, const Extents& extents) {
  return b.graph().constant(rounded(random.tensor(extents)));
}

// Inputs are exact too. On our own leaves, results must not depend on the threads.
void check_product(cpu::Cpu on, const std::string& kernel, const Recipe& recipe, double tolerance = 5e-5) {
  const auto graph = Subject::build(recipe);
  Random random(3);
  std::vector<Tensor> inputs = make_inputs({}, *graph, random);
  std::ranges::transform(inputs, inputs.begin(), rounded);
  const Tensor wanted = run(*graph, inputs)[0];
  for (const int64_t l2_bytes : {on.l2_bytes, int64_t{64} << 10}) {
    on.l2_bytes = l2_bytes;
    const Outcome alone = run_in_bf16(on, 1, *graph, inputs);
    INFO(outline(*graph) << " with " << l2_bytes << " bytes of L2");
    CHECK(alone.product.kernel == kernel);
    CHECK(alone.product.precision == "bf16");
    check_close(alone.result, wanted, tolerance);
    check_close(run_in_bf16(on, 3, *graph, inputs).result, alone.result, on.has_amx ? tolerance : 0);
  }
}

// The reference rounds no weights, so a scale that is folded into them would show. An addition comes first.
Value with_epilogue(Builder& b, Random& random, Value product, int channel_axis) {
  if (random.chance(0.2)) return product;
  return random_epilogue(b, random, product + b.input(product.fact().shape), channel_axis);
}

Value product_of(Builder& b, Random& random, Value x, int64_t depth, int64_t columns) {
  const bool transposed = random.chance(0.5);
  const Value weights = exact_weights(b, random, transposed ? Extents{columns, depth} : Extents{depth, columns});
  return with_epilogue(b, random, emit(MatMul{transposed}, {x, weights}), 1);
}

Window padded_window(int64_t size, int64_t stride) {
  Window window = square_window(size);
  window.strides = {stride, stride};
  window.pads_before = window.pads_after = {size / 2, size / 2};
  return window;
}

TEST_CASE("matrix products in bf16 match the reference", "[bf16]") {
  for_seeds(40, [](Random& random) {
    check_product(processor(), "gemm", [&](Builder& b) {
      const int64_t depth = random.between(16, random.one_of({40, 400}));
      const Value x = scattered_input(b, random, {random.between(1, random.one_of({3, 70})), depth});
      return product_of(b, random, random.chance(0.5) ? relu(x) : x, depth, random.between(2, 300));
    });
  });
}

TEST_CASE("convolutions in bf16 match the reference", "[bf16]") {
  for_seeds(30, [](Random& random) {
    check_product(processor(), "conv", [&](Builder& b) {
      const int64_t size = random.one_of({1, 3, 5});
      const int64_t groups = random.one_of({1, 1, 3});
      const int64_t depth = random.between(size == 1 ? 16 : 2, random.one_of({17, 40}));
      const Value x = scattered_input(b, random, {2, groups * depth, random.between(1, 9), random.between(1, 9)});
      const Value weights = exact_weights(b, random, {groups * random.between(17, 50), depth, size, size});
      return with_epilogue(b, random, emit(Conv{padded_window(size, 2), groups}, {x, weights}), 1);
    });
  });
}

TEST_CASE("transposed convolutions in bf16 match the reference", "[bf16]") {
  check_product(processor(), "transposed conv", [](Builder& b) {
    Random random(1);
    return b.call("ConvTranspose", {b.input({1, 21, 6, 7}), exact_weights(b, random, {21, 40, 3, 3})},
                  {{"strides", std::vector<int64_t>{2, 2}}});
  });
}

TEST_CASE("products on the way to AMX match the reference", "[bf16]") {
  for_seeds(5, [](Random& random) {
    check_product(processor(true), "amx gemm", [&](Builder& b) {
      const int64_t depth = 32 * random.between(3, 4);
      return product_of(b, random, scattered_input(b, random, {random.between(500, 600), depth}), depth,
                        random.between(90, 150));
    });
  });
  for_seeds(3, [](Random& random) {
    check_product(processor(true), "amx conv", [&](Builder& b) {
      const Value weights = exact_weights(b, random, {random.between(50, 80), 32, 3, 3});
      return with_epilogue(b, random,
                           emit(Conv{padded_window(3, 1)}, {scattered_input(b, random, {2, 32, 13, 12}), weights}), 1);
    });
  });
}

// The weights of the values are rounded, by up to 2^-8 of each.
TEST_CASE("attention in bf16 matches the reference, whatever keys a mask hides", "[bf16]") {
  for_seeds(20, [](Random& random) {
    const auto recipe = [&](Builder& b) {
      const int64_t queries = random.between(9, 60);
      const int64_t keys = random.between(16, random.one_of({40, 300}));
      const int64_t depth = random.between(16, 70);
      const Tensor mask = random.tensor({queries, keys});
      const Interval visible{random.between(0, 7), keys - random.between(0, 7)};
      for (int64_t i = 0; i < mask.count(); ++i) {
        if (i % keys < visible.begin || i % keys >= visible.end) mask.set(i, -infinity);
      }
      return emit(Attention{0.5F},
                  {scattered_input(b, random, {2, queries, depth}), scattered_input(b, random, {2, keys, depth}),
                   scattered_input(b, random, {2, keys, random.between(1, 90)}), b.graph().constant(mask)});
    };
    check_product(processor(), "attention", recipe, 0x1p-8);
  });
}

// With a single row, zeros are skipped if the weights are finite.
TEST_CASE("bf16 rounds both operands to the nearest, and keeps what is not finite", "[bf16]") {
  const int64_t rows = GENERATE(1, 20);
  Random random(1);
  const Tensor x = random.tensor({rows, 64});
  const Tensor weights = random.tensor({64, 256});
  x.set(0, 0.0F);
  x.set(1, 0.0F);
  weights.set(5, infinity);
  if (rows > 1) x.set(64 + 3, std::numeric_limits<float>::quiet_NaN());
  const auto graph_of = [&](const Tensor& right) {
    return Subject::build([&](Builder& b) { return emit(MatMul{}, {b.input({rows, 64}), b.graph().constant(right)}); });
  };
  check_close(run_in_bf16(processor(), 1, *graph_of(weights), std::array{x}).result,
              run(*graph_of(rounded(weights)), std::array{rounded(x)})[0]);
}

TEST_CASE("a result that must be exact is computed in f32", "[bf16]") {
  const auto graph =
      Subject::build([](Builder& b) { return apply(Function::floor, b.linear(b.input({20, 64}), 64) * 100); });
  const Tensor x = Random(1).tensor({20, 64});
  const Outcome outcome = run_in_bf16(processor(), 1, *graph, std::array{x});
  CHECK(outcome.product.precision == "f32");
  check_close(outcome.result, run(*graph, std::array{x})[0], 0);
}

TEST_CASE("Winograd's algorithm stays in f32", "[bf16]") {
  const auto graph = Subject::build([](Builder& b) { return b.conv(b.input({1, 64, 34, 34}), 64); });
  const Tensor x = Random(1).tensor({1, 64, 34, 34});
  const Outcome outcome = run_in_bf16(processor(), 1, *graph, std::array{x});
  CHECK(outcome.product.kernel == "winograd");
  CHECK(outcome.product.precision == "f32");
  check_close(outcome.result, run(*graph, std::array{x})[0], 1e-4);
}

}  // namespace
}  // namespace sprat::test
