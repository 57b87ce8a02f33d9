// The kernels of recurrences, of attention while decoding or under masks, and of mixtures of experts.
#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "ops/algebra/matmul.hpp"
#include "ops/attention/experts.hpp"
#include "ops/attention/linear.hpp"
#include "ops/movement/movement.hpp"
#include "ops/recurrent/recurrence.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

Trial cpu_only(const char* kernel) { return {.kernel = kernel, .widest_tiles = true, .gpu = {.may_use_cpu = true}}; }

Value integers_below(Builder& b, Random& random, const Extents& extents, int64_t end, Element element) {
  const Tensor tensor(element, extents);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, random.between(0, end - 1));
  return b.graph().constant(tensor);
}

Recurrence random_recurrence(Random& random) {
  using enum Activation::Kind;
  Recurrence op{static_cast<Recurrence::Cell>(random.between(0, 2)),
                static_cast<Recurrence::Direction>(random.between(0, 2))};
  for (int i = 0; i < op.directions() * op.activations_a_direction(); ++i) {
    op.activations.push_back({random.one_of({sigmoid, tanh, hard_sigmoid, softsign, scaled_tanh}), 0.7F, 0.4F});
  }
  if (random.chance(0.3)) op.clip = 0.8F;
  op.late_reset = op.cell == Recurrence::Cell::gru && random.chance(0.5);
  op.coupled = op.cell == Recurrence::Cell::lstm && random.chance(0.3);
  return op;
}

TEST_CASE("recurrences match the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel(cpu_only("recurrence"), [&](Builder& b) {
      const Recurrence op = random_recurrence(random);
      const int64_t steps = random.between(1, 5);
      const int64_t batch = random.between(1, random.one_of({2, 9}));
      const int64_t size = random.between(1, random.one_of({20, 200}));
      const Extents weights{op.directions(), op.gates() * size, size};
      const double bound = 2 / static_cast<double>(size + 8);
      Values inputs{scattered_input(b, random, {steps, batch, op.directions(), op.gates() * size}),
                    random.chance(0.7) ? b.graph().constant(random.tensor(weights, -bound, bound))
                                       : scattered_input(b, random, weights) * bound,
                    scattered_input(b, random, {op.states(), batch, op.directions(), size}),
                    integers_below(b, random, {batch}, steps + 1, Element::i32)};
      if (op.late_reset) inputs.push_back(b.weights({op.directions(), size}));
      if (op.states() == 2 && random.chance(0.5)) inputs.push_back(b.weights({op.directions(), 3 * size}));
      return emit(op, inputs);
    });
  });
}

TEST_CASE("a few queries read a shared cache where it lies") {
  for_seeds(12, [](Random& random) {
    check_kernel({.kernel = "attention in place"}, [&](Builder& b) {
      const int64_t keys = random.between(1, random.one_of({9, 700}));
      const int64_t depth = random.between(1, 80);
      const auto cache = [&](int64_t width) { return slice(b.input({2, 1, keys + 3, width}), 2, 0, keys); };
      const Value q = b.input({2, 3, random.one_of({1, 1, 2, 8}), depth});
      const Value k = cache(depth);
      const Value v = cache(random.between(1, 140));
      return emit(Attention{0.3F}, {q, k, v, b.input({random.one_of({1, 3}), 1, keys})});
    });
  });
}

TEST_CASE("attention skips the keys outside a band") {
  for_seeds(12, [](Random& random) {
    check_kernel({.kernel = "attention", .widest_tiles = true}, [&](Builder& b) {
      constexpr int64_t keys = 600;
      const int64_t queries = random.one_of({3, 70});
      const int64_t start = random.between(-20, 300);
      const int64_t width = random.between(1, 400);
      const float hidden = random.one_of({-std::numeric_limits<float>::infinity(), -3e38F});
      const Tensor mask = random.tensor({queries, keys});
      for (int64_t i = 0; i < mask.count(); ++i) {
        const int64_t distance = i % keys - 3 * (i / keys) - start;
        if (distance < 0 || distance >= width) mask.set(i, hidden);
      }
      return emit(Attention{0.5F, true}, {b.input({2, queries, 20}), b.input({2, keys, 20}), b.input({2, keys, 70}),
                                          b.graph().constant(mask)});
    });
  });
}

TEST_CASE("linear attention matches the reference") {
  for_seeds(10, [](Random& random) {
    check_kernel(cpu_only("linear attention"), [&](Builder& b) {
      const int64_t tokens = random.between(1, 4);
      const int64_t depth = random.between(1, 40);
      const int64_t width = random.between(1, 150);
      Values inputs{scattered_input(b, random, {2, 3, tokens, random.between(1, 2), depth}),
                    scattered_input(b, random, {2, 3, tokens, depth}) * 0.2,
                    scattered_input(b, random, {2, 3, tokens, width}), scattered_input(b, random, {2, 3, depth, width}),
                    scattered_input(b, random, {2, 3, tokens, depth})};
      if (random.chance(0.6)) inputs.push_back(scattered_input(b, random, {2, 3, tokens, 1}));
      return emit(LinearAttention{random.chance(0.5)}, inputs);
    });
  });
}

TEST_CASE("grouped products match the reference") {
  for_seeds(10, [](Random& random) {
    check_kernel(cpu_only("grouped gemm"), [&](Builder& b) {
      const int64_t rows = random.between(1, random.one_of({3, 200}));
      const Extents weights{3, random.between(1, 70), random.between(1, 70)};
      const bool transposed = random.chance(0.5);
      return emit(GroupedMatMul{transposed},
                  {scattered_input(b, random, {rows, weights[transposed ? 2 : 1]}),
                   random.chance(0.5) ? b.weights(weights) : scattered_input(b, random, weights),
                   integers_below(b, random, {rows, 2}, 3, Element::i64)});
    });
  });
}

}  // namespace
}  // namespace sprat::test
