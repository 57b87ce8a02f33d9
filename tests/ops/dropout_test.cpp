// Dropout.
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Dropout passes its input on, and refuses to train") {
  const Tensor x = floats({1, 2});
  const Tensor yes = Tensor::scalar(Element::boolean, 1);
  const Lowered result = lowered("Dropout", {x}, {}, newest_opset, 2);
  CHECK(result.tensor(0) == x);
  CHECK(result.tensor(1) == Tensor::of<bool>({2}, {true, true}));
  CHECK(run("Dropout", {x, floats({}, {0}), yes}) == x);
  CHECK(lowered("Dropout", {x, {}, variable({}, Element::boolean)}).operators == "Dropout");
  CHECK_THROWS_WITH(run("Dropout", {x, {}, yes}), says("training mode"));
}

}  // namespace sprat::test
