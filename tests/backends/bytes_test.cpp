// The kernels for regions of bytes, which must equal their references exactly.
#include "ops/quantized/bytes.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "ops/movement/movement.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/pool.hpp"
#include "tests/backends/geometry.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

// A quarter of them are the least or the greatest, which is what saturates.
Tensor random_bytes(Random& random, const Extents& extents, Element element = Element::u8) {
  const Tensor bytes(element, extents);
  const int64_t least = element == Element::i8 ? -128 : 0;
  for (int64_t i = 0; i < bytes.count(); ++i) {
    bytes.set(i, least + (random.chance(0.25) ? random.one_of({0, 255}) : random.between(0, 255)));
  }
  return bytes;
}

// Scalars of floats are zero points.
Trial exactly(std::string kernel, Random& random, double tolerance = 0) {
  return {std::move(kernel), tolerance, [&random](const Fact& fact) {
            const Extents extents = fact.shape.extents();
            if (is_byte(fact.element)) return random_bytes(random, extents, fact.element);
            return fact.rank() == 0 ? Tensor::scalar(Element::f32, static_cast<double>(random.between(0, 255)))
                                    : random.tensor(extents);
          }};
}

Levels random_levels(Random& random) {
  const auto level = [&](int64_t low, int64_t high) { return static_cast<uint8_t>(random.between(low, high)); };
  return random.chance(0.5) ? Levels{level(0, 255)} : Levels{level(0, 255), level(0, 100), level(100, 255)};
}

// Mostly channels last, as it is inside a region.
Value image_input(Builder& b, Random& random, const Extents& extents) {
  if (random.chance(0.4)) return scattered_input(b, random, extents, Element::u8);
  const int rank = extents.rank();
  const Value stored = b.input(Shape(joined(joined({extents[0]}, spatial(extents)), {extents[1]})), Element::u8);
  return transpose(stored, joined({0, rank - 1}, between(all_axes(rank), 1, rank - 1)));
}

// Weights are of every size from a few bits, which make long runs, to nine, which make extra rows.
Value random_product(Builder& b, Random& random, ByteProduct op, Value x, const Extents& extents) {
  const int64_t channels = extents[op.weights_axis()];
  const Element element = random.one_of({Element::i8, Element::u8});
  const double middle = element == Element::i8 ? 0 : 128;
  const double reach = random.one_of({10, 40, 64, 128});
  const Tensor weights = reach == 128 ? random_bytes(random, extents, element)
                                      : random.tensor(extents, middle - reach, middle + reach, element);
  const Tensor zeros = random.chance(0.3) ? random_bytes(random, {channels}, element)
                                          : random.tensor({channels}, middle, middle, element);
  const Value zero =
      random.chance(0.3) ? b.input({}) : b.number(random.chance(0.4) ? 0 : static_cast<double>(random.between(0, 255)));
  Values inputs{x, zero, b.graph().constant(weights), cast(b.graph().constant(zeros), Element::f32)};
  const Shape shape = op.infer(facts_of(inputs)).shape;

  op.to = random.one_of({Element::i32, Element::f32, Element::u8, Element::u8});
  if (op.to != Element::u8) return emit(op, inputs);
  const double scale = 1 / (reach * std::sqrt(static_cast<double>(weights.count()) / static_cast<double>(channels)));
  inputs.push_back(b.graph().constant(random.tensor({channels}, -1000, 1000)));
  inputs.push_back(b.graph().constant(random.tensor({channels}, -scale, random.chance(0.1) ? 1e9 : 3 * scale)));
  op.levels = random_levels(random);
  if (random.chance(0.5)) {
    op.residual = {random.chance(0.5) ? std::optional(random_levels(random)) : std::nullopt, 0.75F, 100, 0.3F};
    inputs.push_back(scattered_input(b, random, shape.extents(), Element::u8));
  }
  return emit(op, inputs);
}

Value random_matrix_product(Builder& b, Random& random) {
  const int64_t depth = random.between(1, random.one_of({9, 100, 300}));
  const int64_t columns = random.between(1, random.one_of({20, 150}));
  Extents extents{random.between(1, random.one_of({8, 60})), depth};
  if (random.chance(0.3)) extents.insert(extents.begin(), random.between(1, 3));
  const ByteProduct op{.matmul = {random.chance(0.5)}};
  return random_product(b, random, op, scattered_input(b, random, extents, Element::u8),
                        op.matmul.transpose_b ? Extents{columns, depth} : Extents{depth, columns});
}

TEST_CASE("matrix products of bytes equal the reference") {
  for_seeds(60, [](Random& random) {
    check_cpu_kernel(exactly("byte gemm", random), [&](Builder& b) { return random_matrix_product(b, random); });
  });
}

TEST_CASE("sums of bytes take an epilogue of floats") {
  for_seeds(30, [](Random& random) {
    check_cpu_kernel(exactly("byte gemm", random, 1e-4), [&](Builder& b) {
      const Value sums = cast(random_matrix_product(b, random), Element::f32);
      return random_epilogue(b, random, sums * 1e-5, sums.rank() - 1);
    });
  });
}

TEST_CASE("convolutions of bytes equal the reference") {
  for_seeds(80, [](Random& random) {
    check_cpu_kernel(exactly("byte conv", random), [&](Builder& b) {
      const int64_t groups = random.one_of({1, 1, 1, 2, 3});
      const int64_t depth = random.chance(0.5) ? 4 * random.between(1, 5) : random.between(1, 13);
      const auto [window, input] = random_geometry(random, random.one_of({1, 2, 2, 3}), groups * depth, 12);
      return random_product(b, random, {Conv{window, groups}}, image_input(b, random, input),
                            joined({groups * random.between(2, 70 / groups), depth}, window.kernel));
    });
  });
}

TEST_CASE("depthwise convolutions of bytes equal the reference") {
  for_seeds(60, [](Random& random) {
    check_cpu_kernel(exactly("byte depthwise", random), [&](Builder& b) {
      const int64_t channels = random.chance(0.5) ? 8 * random.between(1, 12) : random.between(2, 80);
      const auto [window, input] =
          random_geometry(random, random.one_of({1, 2, 2}), channels, random.one_of({6, 6, 80}));
      return random_product(b, random, {Conv{window, channels}}, image_input(b, random, input),
                            joined({channels, 1}, window.kernel));
    });
  });
}

TEST_CASE("the largest sums of bytes are exact") {
  const double weight = GENERATE(-128, 127);
  const double zero = GENERATE(-128, 0, 127);
  const Trial trial{"byte gemm", 0,
                    [](const Fact& fact) { return Random(0).tensor(fact.shape.extents(), 255, 255, Element::u8); }};
  check_cpu_kernel(trial, [&](Builder& b) {
    const auto filled = [&](const Extents& extents, double value, Element element) {
      return b.graph().constant(Random(0).tensor(extents, value, value, element));
    };
    return emit(ByteProduct{}, {b.input({3, 1000}, Element::u8), b.number(0), filled({1000, 9}, weight, Element::i8),
                                filled({9}, zero, Element::f32)});
  });
}

TEST_CASE("pools of bytes equal the reference") {
  for_seeds(30, [](Random& random) {
    check_cpu_kernel(exactly("byte pool", random), [&](Builder& b) {
      const auto [window, input] = random_geometry(random, random.one_of({1, 2, 2, 3}), random.between(1, 140), 12);
      return emit(Pool{Pool::Kind::max, window}, {image_input(b, random, input)});
    });
  });
}

TEST_CASE("conversions of bytes equal the reference") {
  for_seeds(20, [](Random& random) {
    const Extents extents{random.between(1, 3), random.between(1, random.one_of({10, 300, 9000}))};
    const auto zero = static_cast<double>(random.between(0, 255));
    const double scale = random.one_of({0.004, 1e-12});
    check_cpu_kernel(exactly("quantize", random), [&](Builder& b) {
      return quantize({}, scattered_input(b, random, extents), b.number(scale), b.number(zero));
    });
    check_cpu_kernel(exactly("dequantize", random), [&](Builder& b) {
      return dequantize(scattered_input(b, random, extents, Element::u8), b.number(scale), b.number(zero));
    });
    check_cpu_kernel(exactly("recode", random), [&](Builder& b) {
      const Value x = scattered_input(b, random, extents, random.one_of({Element::i8, Element::u8}));
      return emit(Recode{}, {x, b.graph().constant(random_bytes(random, {256}))});
    });
  });
}

TEST_CASE("casts to bytes truncate and saturate, and give 0 for NaN") {
  const Element to = GENERATE(Element::i8, Element::u8);
  const Trial trial{"cast", 0, [](const Fact& fact) {
                      const Tensor x = Random(0).tensor(fact.shape.extents(), -300, 300);
                      std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, 3e9F, -3e9F, -0.9F}, x.data<float>());
                      return x;
                    }};
  check_cpu_kernel(trial, [&](Builder& b) { return cast(b.input({203}), to); });
}

TEST_CASE("halves round to even before the zero point is added, and NaN gives 0") {
  const Trial trial{"quantize", 0, [](const Fact&) { return Tensor::of<float>({5}, {0.5, 1.5, 2.5, -0.5, NAN}); }};
  check_cpu_kernel(trial, [](Builder& b) { return quantize({}, b.input({5}), b.number(1), b.number(3)); });
}

TEST_CASE("steps on bytes run in chains") {
  for_seeds(4, [](Random& random) {
    check_cpu_kernel(exactly(" > ", random), [&](Builder& b) {
      const auto layer = [&](Value x, int64_t channels, int64_t size, int64_t groups) {
        Window window = square_window(size);
        window.pads_before = window.pads_after = {size / 2, size / 2};
        const Extents extents{channels, x.shape()[1].value() / groups, size, size};
        const auto numbers = [&](double low, double high) {
          return b.graph().constant(random.tensor({channels}, low, high));
        };
        return emit(ByteProduct{Conv{window, groups}, {}, Element::u8, {128}},
                    {x, b.number(120), b.graph().constant(random_bytes(random, extents, Element::i8)), numbers(0, 0),
                     numbers(-100, 100), numbers(0.001, 0.003)});
      };
      const int64_t wide = 4 * random.between(4, 12);
      Value x = layer(quantize({}, b.input({1, 3, 60, 40}), b.number(0.01), b.number(120)), wide, 3, 1);
      x = emit(Recode{}, {x, b.graph().constant(random_bytes(random, {256}))});
      x = layer(layer(emit(Pool{Pool::Kind::max, square_window(2)}, {x}), wide, 3, wide), 12, 1, 1);
      return dequantize(x, b.number(0.5), b.number(128));
    });
  });
}

}  // namespace
}  // namespace sprat::test
