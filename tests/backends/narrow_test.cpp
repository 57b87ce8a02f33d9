// Products with weights of 4, 8 and 16 bits.
#include "ops/quantized/narrow.hpp"

#include <catch2/catch_test_macros.hpp>

#include "backends/executor.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

// Few enough to multiply directly, or so many that panels are widened.
Value some_rows(Builder& b, Random& random, int64_t depth) {
  const int64_t rows = random.chance(0.6) ? random.between(1, 8) : random.between(9, 70);
  return scattered_input(b, random, {1, rows, depth});
}

Extents oriented(const NarrowMatMul& op, int64_t depth, int64_t columns) {
  return op.transpose_b ? Extents{columns, depth} : Extents{depth, columns};
}

Value product_of_codes(Builder& b, Random& random, int bits) {
  NarrowMatMul op{random.chance(0.6), random.one_of({8, 9, 16, 32, 50, 131, 256, 1000}), bits};
  op.nibbles = bits == 4 && op.transpose_b && random.chance(0.5);
  const int64_t depth = random.between(1, 150) * 2 + (op.nibbles ? 0 : random.between(0, 1));
  const int64_t columns = random.between(1, 100);
  const bool is_signed = !op.nibbles && random.chance(0.5);
  const double levels = 1 << bits;
  const double low = is_signed ? -levels / 2 : 0;
  const Tensor codes = op.nibbles ? random.tensor({columns, depth / 2}, 0, 256, Element::u8)
                                  : random.tensor(oriented(op, depth, columns), low - (is_signed ? 0.9 : 0),
                                                  low + levels, is_signed ? Element::i8 : Element::u8);
  const Extents blocks = oriented(op, divide_up(depth, op.block_size), random.chance(0.9) ? columns : 1);
  const Tensor zeros = random.tensor(random.chance(0.5) ? blocks : Extents{}, low, low + levels,
                                     random.chance(0.7) ? Element::i32 : Element::f32);
  Graph& graph = b.graph();
  return emit(
      op, {some_rows(b, random, depth), graph.constant(codes),
           graph.constant(random.tensor(blocks, -1 / levels, 1 / levels)), cast(graph.constant(zeros), Element::f32)});
}

TEST_CASE("products with codes match the reference", "[narrow]") {
  for (const int bits : {4, 8}) {
    for_seeds(30, [&](Random& random) {
      check_kernel({.kernel = "narrow gemm", .gpu = {.precisions = {Element::f32}}},
                   [&](Builder& b) { return random_epilogue(b, random, product_of_codes(b, random, bits), 2); });
    });
  }
}

TEST_CASE("products with 16-bit floats match the reference", "[narrow]") {
  for (const Element element : {Element::f16, Element::bf16}) {
    for_seeds(10, [&](Random& random) {
      check_cpu_kernel({"narrow gemm"}, [&](Builder& b) {
        const NarrowMatMul op{random.chance(0.5)};
        const int64_t depth = random.between(1, 300);
        const Tensor weights = random.tensor(oriented(op, depth, random.between(1, 100)), -1, 1, element);
        return random_epilogue(b, random, emit(op, {some_rows(b, random, depth), b.graph().constant(weights)}), 2);
      });
    });
  }
}

TEST_CASE("f16 weights may be subnormal, infinite or NaN", "[narrow]") {
  const auto large = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 1e6, 2e6); };
  check_cpu_kernel({.kernel = "narrow gemm", .input = large}, [](Builder& b) {
    const Tensor weights(Element::f16, {1, 4});
    for (int i = 0; const double weight : {3e-7, 65504.0, -HUGE_VAL, std::nan("")}) weights.set(i++, weight);
    return emit(NarrowMatMul{}, {b.input({1, 1}), b.graph().constant(weights)});
  });
}

}  // namespace
}  // namespace sprat::test
