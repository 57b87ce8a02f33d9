// Lowers one call without a graph: constants are computed at once, and of the rest only facts are inferred.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <limits>

#include "ops/registry.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {

using Ints = std::vector<int64_t>;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

// A constant, a tensor that is known only in a run, or an omitted input.
struct Input {
  Input() = default;
  Input(const Tensor& constant) : fact(Fact::of(constant)) {}  // NOLINT(google-explicit-constructor)
  Input(Fact known) : fact(std::move(known)) {}                // NOLINT(google-explicit-constructor)

  std::optional<Fact> fact;
};

struct Lowered {
  std::vector<std::optional<Fact>> outputs;  // Empty where the rank is unknown.
  std::string operators;                     // Those that are left for a run: "Conv Add".

  const Tensor& tensor(int output = 0) const { return outputs.at(output).value().constant; }
  const Shape& shape(int output = 0) const { return outputs.at(output).value().shape; }
};

Lowered lowered(const std::string& name, const std::vector<Input>& inputs, Attributes attributes = {},
                int version = newest_opset, int output_count = 1);
// The first output, for constant inputs.
Tensor run(const std::string& name, const std::vector<Input>& inputs, Attributes attributes = {},
           int version = newest_opset);

Tensor floats(const Extents& extents, const std::vector<float>& values);
Tensor floats(const std::vector<float>& values);
Tensor ints(const Ints& values);
// 0, 1, 2, ... in row-major order.
Tensor counting(Extents extents, Element element = Element::f32);
Fact variable(Shape shape, Element element = Element::f32);
// An int64 vector that follows from sizes.
Fact symbolic(const std::vector<Dim>& contents);

inline auto says(const std::string& part) { return Catch::Matchers::ContainsSubstring(part); }

}  // namespace sprat::test
