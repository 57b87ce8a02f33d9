// Fused programs.
#include "ops/pointwise/fused.hpp"
#include "ops/algebra/matmul.hpp"

#include <array>

#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Fused runs its head, then its program") {
  const Program program{2, {{{Function::add}, {0, 1}}, {{Function::clamp, 0, 6}, {2}}}};
  const Fused fused{MatMul{}, 2, program};
  CHECK(to_string(program) == "Add+Clamp");
  const std::array inputs{floats({1, 2}, {1, 2}), counting({2, 3}), floats({-7, -4, 0})};
  CHECK(evaluate(fused, inputs) == floats({1, 3}, {0, 5, 6}));
  CHECK_THROWS_WITH(evaluate(fused, std::array{inputs[0], inputs[1], counting({2, 3})}), says("does not broadcast"));
}

TEST_CASE("without a head, all operands broadcast") {
  const std::array inputs{floats({1, 2}), floats({2, 1}, {10, 20})};
  CHECK(evaluate(Fused{.program = {2, {{{Function::sub}, {1, 0}}}}}, inputs) == floats({2, 2}, {9, 8, 19, 18}));
  CHECK_THROWS_WITH(evaluate(Fused{.program = {2, {{{Function::sub}, {2, 0}}}}}, inputs), says("register 2"));
}

}  // namespace sprat::test
