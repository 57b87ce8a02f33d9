// What the registry does around every lowering.
#include <algorithm>

#include "ops/versions.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("the registry knows operators by domain and name") {
  CHECK(is_registered("", "Conv"));
  CHECK_FALSE(is_registered("com.example", "Conv"));
  CHECK_THROWS_WITH(run("Frobnicate", {}), says("Frobnicate is not supported"));
}

TEST_CASE("no two files register one name") {
  const std::vector<std::string_view> names = registered_names();
  CHECK(std::ranges::adjacent_find(names, std::greater_equal()) == names.end());
}

TEST_CASE("an old opset loads where the operator is unchanged since, or did not exist yet") {
  const Tensor x = floats({1});
  CHECK_NOTHROW(run("Relu", {x}, {}, 6));
  CHECK_NOTHROW(run("Identity", {x}, {}, 1));
  CHECK_NOTHROW(run("Erf", {x}, {}, 6));
  CHECK_NOTHROW(run("Gelu", {x}, {}, 17));
  CHECK_THROWS_WITH(run("Relu", {x}, {}, 5), says("Relu of opset 5"));
  CHECK_THROWS_WITH(run("Add", {x, x}, {}, 6), says("changed in opset 7"));
  CHECK_THROWS_WITH(run("Relu", {x}, {}, newest_opset + 1), says("the newest is"));
}

TEST_CASE("other domains have versions of their own") {
  CHECK_NOTHROW(check_version("ai.onnx.ml", "Scaler", 5));
  CHECK_THROWS_WITH(check_version("ai.onnx.ml", "Scaler", 6), says("opset 6 of ai.onnx.ml"));
  CHECK_THROWS_WITH(check_version("com.microsoft", "BiasGelu", 2), says("the newest is 1"));
  CHECK_THROWS_WITH(check_version("com.microsoft", "BiasGelu", 0), says("opset 0"));
}

TEST_CASE("calls with wrong inputs, outputs or attributes are refused") {
  const Tensor x = floats({1});
  CHECK_THROWS_WITH(run("Add", {x}), says("at least 2 inputs, not 1"));
  CHECK_THROWS_WITH(run("Relu", {x, x}), says("at most 1 inputs, not 2"));
  CHECK_THROWS_WITH(run("Sum", {x, {}}), says("input 1 of Sum is missing"));
  CHECK_THROWS_WITH(lowered("Relu", {x}, {}, newest_opset, 2), says("gives 1 outputs, not 2"));
  CHECK_THROWS_WITH(run("Concat", {x}), says("'axis' is missing"));
  CHECK_THROWS_WITH(run("Concat", {x}, {{"axis", 0.F}}), says("is a float, but must be an integer"));
  CHECK_THROWS_WITH(run("Gelu", {x}, {{"approximate", "fast"}}), says("one of 'none', 'tanh'"));
  CHECK_THROWS_WITH(run("Relu", {x}, {{"alpha", 1.F}}), says("no attribute 'alpha'"));
}

TEST_CASE("float16 arithmetic runs in float32") {
  const Fact x = variable({2}, Element::f16);
  CHECK(lowered("Tanh", {x}).operators == "Cast Tanh Cast");
  CHECK(lowered("Tanh", {x}).outputs[0]->element == Element::f16);
  CHECK(lowered("IsNaN", {x}).operators == "Cast IsNaN");
  CHECK(lowered("Transpose", {x}).operators == "Transpose");
  CHECK_THROWS_WITH(lowered("Add", {x, variable({2})}), says("must have one type"));
}

}  // namespace sprat::test
