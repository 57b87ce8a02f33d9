// Exact sums of 8-bit products, and casts among all types.
#include <catch2/catch_test_macros.hpp>

#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

Trial exact(const std::string& kernel) {
  // Bytes so large that long sums pass 2^24.
  const auto input = [](const Fact& fact) { return Random(2).tensor(fact.shape.extents(), 200, 255, fact.element); };
  return {.kernel = kernel,
          .tolerance = 0,
          .input = input,
          .widest_tiles = kernel == std::string_view("gemm"),  // A convolution may use the leaves for bytes.
          .gpu = {.precisions = {Element::f32}, .may_use_cpu = true}};
}

Value large_bytes(Builder& b, Random& random, const Extents& extents) {
  return random.chance(0.3) ? b.input(Shape(extents), Element::u8)
                            : b.graph().constant(random.tensor(extents, 200, 255, Element::u8));
}

TEST_CASE("integer matrix products are exact") {
  for_seeds(8, [](Random& random) {
    check_kernel(exact("gemm"), [&](Builder& b) {
      const int64_t depth = random.between(250, 1100);
      const Value left = b.input({2, random.between(1, 15), depth}, Element::u8);
      return b.call("MatMulInteger",
                    {left, large_bytes(b, random, {random.between(1, 2), depth, random.between(1, 40)})});
    });
  });
}

TEST_CASE("integer convolutions are exact") {
  for_seeds(6, [](Random& random) {
    check_kernel(exact("conv"), [&](Builder& b) {
      const int64_t depth = random.one_of({5, 70, 300});
      const Value weights = large_bytes(b, random, {2 * random.between(2, 10), depth, 3, 3});
      const Value zero = b.graph().constant(Tensor::scalar(Element::u8, 3));
      return b.call("ConvInteger", {b.input({1, 2 * depth, 4, 3}, Element::u8), weights, zero},
                    {{"group", 2}, {"pads", std::vector<int64_t>{1, 1, 1, 1}}});
    });
  });
}

TEST_CASE("casts through small types match the reference") {
  for (const Element element : {Element::f8e5m2, Element::f4e2m1, Element::i4, Element::i16}) {
    for_seeds(1, [&](Random& random) {
      check_kernel(
          {.kernel = "cast", .tolerance = 0, .gpu = {.precisions = {Element::f32}, .may_use_cpu = true}},
          [&](Builder& b) { return cast(cast(scattered_input(b, random, {3, 50, 70}) * 8, element), Element::i32); });
    });
  }
}

}  // namespace
}  // namespace sprat::test
