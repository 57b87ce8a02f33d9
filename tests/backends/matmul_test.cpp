#include "ops/algebra/matmul.hpp"

#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

TEST_CASE("matrix products match the reference") {
  for_seeds(60, [](Random& random) {
    check_kernel({.kernel = "gemm", .widest_tiles = true}, [&](Builder& b) {
      const int64_t depth = random.between(1, random.one_of({8, 100}));
      const int64_t columns = random.between(1, random.one_of({10, 150}));
      const bool transposed = random.chance(0.5);
      Extents left{random.one_of({1, 2}), random.one_of({1, 3}), random.between(1, random.one_of({3, 40})), depth};
      Extents right = transposed ? Extents{columns, depth} : Extents{depth, columns};
      if (random.chance(0.3)) right.insert(right.begin(), 3);
      const Value weights = random.chance(0.6) ? b.weights(right) : scattered_input(b, random, right);
      return random_epilogue(b, random, emit(MatMul{transposed}, {scattered_input(b, random, left), weights}), 3);
    });
  });
}

TEST_CASE("products of doubles and integers match the reference") {
  const auto input = [](const Fact& fact) {
    const double bound = is_float(fact.element) ? 1 : 1e5;  // Sums of int32 wrap.
    return Random(1).tensor(fact.shape.extents(), -bound, bound, fact.element);
  };
  for_seeds(40, [&](Random& random) {
    check_cpu_kernel({.kernel = "plain matmul", .tolerance = 1e-13, .input = input}, [&](Builder& b) {
      const Element element = random.one_of({Element::f64, Element::i32, Element::i64});
      const int64_t depth = random.between(1, 40);
      const int64_t columns = random.between(1, 70);
      const bool transposed = random.chance(0.5);
      const Extents left{random.between(1, 2), random.one_of({1, 3}), random.between(1, 11), depth};
      Extents right = transposed ? Extents{columns, depth} : Extents{depth, columns};
      if (random.chance(0.4)) right.insert(right.begin(), 3);
      return emit(MatMul{transposed},
                  {scattered_input(b, random, left, element), scattered_input(b, random, right, element)});
    });
  });
}

TEST_CASE("products of mostly zeros match the reference") {
  for_seeds(20, [](Random& random) {
    check_kernel({.kernel = "gemm", .widest_tiles = true}, [&](Builder& b) {
      const Value x = relu(b.input({random.between(1, 70), random.between(16, 300)}) + -0.7);
      return random_epilogue(b, random, b.linear(x, random.between(64, 500)), 1);
    });
  });
}

TEST_CASE("paired products match the reference") {
  for_seeds(25, [](Random& random) {
    check_kernel({.kernel = "gemm", .tolerance = 6e-5}, [&](Builder& b) {
      const int64_t depth = 8 * random.between(4, random.one_of({20, 120}));
      const Value x = scattered_input(b, random, {random.between(16, 40), depth});
      return random_epilogue(b, random,
                             b.linear(random.chance(0.5) ? apply(Function::abs, x) : x, random.between(96, 200)), 1);
    });
  });
}

// The harness holds three threads to the bits of one, so all must make the same choice.
TEST_CASE("products after a ReLU match the reference, whether pairs or zeros win") {
  for_seeds(12, [](Random& random) {
    check_cpu_kernel({.kernel = "gemm", .tolerance = 6e-5}, [&](Builder& b) {
      const int64_t rows = random.between(16, 150);
      const Value x =
          relu(b.input({rows, 8 * random.between(32, 110)}) + b.weights({rows, 1}) + random.one_of({-0.6, 0.0, 0.6}));
      return random_epilogue(b, random, b.linear(x, random.one_of({256, 250, 300})), 1);
    });
  });
}

TEST_CASE("products of a few rows and a matrix that varies match the reference") {
  for_seeds(20, [](Random& random) {
    check_cpu_kernel({.kernel = "thin gemm"}, [&](Builder& b) {
      const int64_t depth = random.between(16, 100);
      const int64_t columns = random.between(16, 600);
      const int64_t batch = random.between(1, 3);
      const bool transposed = random.chance(0.5);
      const Value left = scattered_input(b, random, {random.one_of<int64_t>({1, batch}), random.between(1, 4), depth});
      const Value right = b.input({batch, transposed ? columns : depth, transposed ? depth : columns});
      return random_epilogue(b, random, emit(MatMul{transposed}, {left, right}), 2);
    });
  });
}

// Each result is divided by the magnitude of its own row and column, so none can hide behind a larger one.
TEST_CASE("paired products are accurate for rows and columns of any magnitude") {
  check_kernel({.kernel = "gemm", .tolerance = 2e-5}, [](Builder& b) {
    const auto magnitudes = [&](const Extents& extents) { return apply(Function::exp, b.weights(extents) * 25); };
    const Value rows = magnitudes({40, 1});
    const Value columns = magnitudes({192});
    const Value product = emit(MatMul{}, {b.input({40, 128}) * rows, b.weights({128, 192}) * columns});
    return product / (rows * columns);
  });
}

TEST_CASE("paired products leave rows that would lose accuracy to plain arithmetic") {
  constexpr int64_t depth = 128;
  const auto input = [](const Fact& fact) {
    const Tensor x = Random(1).tensor(fact.shape.extents());
    for (int64_t k = 0; k < depth; ++k) x.set(3 * depth + k, 0.0F);
    x.set(6 * depth + 9, infinity);
    x.set(12 * depth + 9, std::numeric_limits<float>::quiet_NaN());
    x.set(13 * depth, 1e5F);
    return x;
  };
  check_kernel({.kernel = "gemm", .tolerance = 2e-5, .input = input}, [](Builder& b) {
    const Tensor weights = Random(2).tensor({depth, 192});
    for (int64_t column = 0; column < 192; ++column) weights.set(column, weights.get<float>(column) * 1e-5F);
    return emit(MatMul{}, {b.input({22, depth}), b.graph().constant(weights)});
  });
}

TEST_CASE("a zero times an infinite weight is NaN, though zeros may be skipped") {
  check_kernel({.kernel = "gemm"}, [](Builder& b) {
    const Tensor weights = Random(1).tensor({64, 256});
    weights.set(1000, infinity);
    return emit(MatMul{}, {relu(b.input({20, 64}) + -0.9), b.graph().constant(weights)});
  });
}

TEST_CASE("a product over an empty depth is its bias") {
  check_kernel({.kernel = "gemm"}, [](Builder& b) { return b.linear(b.input({3, 0}), 5) + b.weights({5}); });
}

TEST_CASE("attention matches the reference") {
  for_seeds(30, [](Random& random) {
    check_kernel({.kernel = "attention", .widest_tiles = true}, [&](Builder& b) {
      const int64_t queries = random.between(1, random.one_of({2, 60}));
      const int64_t keys = random.between(1, random.one_of({20, 700}));
      const int64_t depth = random.between(1, 40);
      const int64_t key_heads = random.one_of({1, 2});
      Values inputs{scattered_input(b, random, {2, 2, queries, depth}),
                    scattered_input(b, random, {2, key_heads, keys, depth}),
                    scattered_input(b, random, {2, key_heads, keys, random.between(1, 40)})};
      if (random.chance(0.6)) {
        inputs.push_back(scattered_input(
            b, random,
            {random.one_of({1, 2}), 1, random.one_of<int64_t>({1, queries}), random.one_of<int64_t>({1, keys})}));
      }
      return emit(Attention{0.7F}, inputs);
    });
  });
}

TEST_CASE("attention's scores do not overflow before they are scaled") {
  const auto huge = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 1e19, 2e19); };
  check_cpu_kernel({.kernel = "attention", .input = huge}, [](Builder& b) {
    return emit(Attention{0x1p-126F}, {b.input({12, 8}), b.input({5, 8}), b.weights({5, 8})});
  });
}

TEST_CASE("attention takes masked keys and rows as the reference does") {
  for (const bool zero_nan_weights : {false, true}) {
    check_kernel({.kernel = "attention"}, [&](Builder& b) {
      constexpr int64_t keys = 700;
      const Tensor mask = Random(1).tensor({3, keys});
      for (int64_t key = 0; key < keys; ++key) {
        mask.set(key, -infinity);
        if (key < 600) mask.set(keys + key, -infinity);
        if (key > 100) mask.set(2 * keys + key, std::numeric_limits<float>::lowest());
      }
      return emit(Attention{1, zero_nan_weights},
                  {b.input({3, 8}), b.input({keys, 8}), b.input({keys, 8}), b.graph().constant(mask)});
    });
  }
}

}  // namespace
}  // namespace sprat::test
