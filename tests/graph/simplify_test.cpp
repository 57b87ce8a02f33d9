// Redundant nodes, movement and cheaper arithmetic.
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "graph/optimize.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/reduce.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

TEST_CASE("nodes that change nothing go") {
  CHECK(optimized([](Builder& b) {
          const Dim n = Dim::symbol();
          Value x = reshape(b.input({n, 4}), {n, 4});
          x = emit(Expand{}, {transpose(x, {0, 1}), b.list({1, 4})});
          x = b.call("Pad", {slice(x, 1, 0, 99), b.list({0, 0, 0, 0})});
          x = emit(Concat{1}, {emit(Cast{Element::f32}, {x * 1 + 0}), b.input({n, 0})});
          apply(Function::exp, x);
          return x;
        }).empty());
}

TEST_CASE("nodes that keep the shape but not the elements stay") {
  CHECK(optimized([](Builder& b) { return transpose(b.input({3, 3}), {1, 0}); }) == "Transpose");
  CHECK(optimized([](Builder& b) { return b.call("Pad", {b.input({3}), b.list({1, -1})}); }) == "Pad");
  CHECK(optimized([](Builder& b) { return b.input({3}) * 1.000001; }) == "Mul");
  CHECK(optimized([](Builder& b) { return cast(cast(b.input({9}), Element::i32), Element::f32); }) == "Cast Cast");
  CHECK(optimized([](Builder& b) {
          return b.call("Slice", {b.input({3}), b.list({-1}), b.list({-9}), b.list({0}), b.list({-1})});
        }) == "Slice");
  CHECK(optimized([](Builder& b) { return b.input({3}) * reshape(b.number(1), {1, 1}); }) == "Expand");
}

TEST_CASE("a reduction over one element is a Reshape") {
  const auto mean = [](int64_t axis) {
    return optimized(
        [=](Builder& b) { return emit(Reduce{Reduce::Kind::mean, false}, {b.input({3, 1}), b.list({axis})}); });
  };
  CHECK(mean(1) == "Reshape");
  CHECK(mean(0) == "ReduceMean");
}

TEST_CASE("equal nodes are computed once") {
  const auto twice = [](double first, double second) {
    return optimized([=](Builder& b) {
      const Value x = b.input({3});
      return emit(Concat{0}, {x * first, x * second});
    });
  };
  CHECK(twice(3, 3) == "Mul Concat");
  CHECK(twice(3, 5) == "Mul Mul Concat");
}

TEST_CASE("Reshapes and Transposes merge") {
  CHECK(optimized([](Builder& b) { return reshape(reshape(b.input({2, 6}), {12}), {3, 4}); }) == "Reshape");
  CHECK(optimized([](Builder& b) { return reshape(reshape(b.input({2, 0}), {0}), {0, 4}); }) == "Reshape");
  CHECK(optimized([](Builder& b) { return transpose(transpose(b.input({2, 2, 2}), {1, 0, 2}), {0, 2, 1}); }) ==
        "Transpose");
  CHECK(optimized([](Builder& b) { return transpose(transpose(b.input({2, 3, 4}), {1, 2, 0}), {2, 0, 1}); }).empty());
}

TEST_CASE("a Reshape whose sizes depend on data is not rebuilt from its own output") {
  CHECK(optimized([](Builder& b) {
          const Value opaque = cast(cast(b.call("Shape", {b.input({Dim::symbol()})}), Element::f32), Element::i64);
          return b.call("Reshape", {reshape(b.input({1, 3}), {3, 1}), opaque});
        }) == "Cast Cast Reshape Reshape");
}

TEST_CASE("a Slice whose size depends on data is not rebuilt from a Shape of its own output") {
  CHECK(optimized([](Builder& b) {
          const Value x = b.call("Unsqueeze", {b.input({5}), b.list({0})});
          const Value part = b.call("Slice", {x, b.list({0}), b.input({1}, Element::i64), b.list({1})});
          b.output(b.call("Shape", {part}));
          return part;
        }) == "Unsqueeze Slice");
}

TEST_CASE("sizes whose product is too long a formula can still be flattened") {
  const std::string outline = optimized([](Builder& b) {
    const Value x = b.input({2, Dim::symbol(), Dim::symbol(), Dim::symbol(), Dim::symbol()});
    const Value cut = b.call("Slice", {x, b.list({1, 1, 1, 1}), b.list({4, 4, 4, 4}), b.list({1, 2, 3, 4})});
    const Value flat = b.call("Flatten", {b.call("Pad", {cut, b.list({0, 1, 1, 1, 1, 0, 0, 0, 0, 0})})});
    CHECK(flat.shape()[0] == 2);
    return flat;
  });
  CHECK(outline == "Slice Pad BitwiseOr Reshape Reshape");
}

TEST_CASE("the -1 of an empty tensor is not taken for 0 beside a size that may copy its empty axis") {
  Builder b;
  const Value batch = b.call("Shape", {b.input({Dim::symbol()})});
  const Value target = emit(Concat{0}, {batch, b.list({-1, 4})});
  b.output(b.call("Shape", {b.call("Reshape", {b.input({0, 12}), target})}));
  const std::array inputs{Tensor(Element::f32, {0}), Tensor(Element::f32, {0, 12})};
  CHECK(run(b.graph(), inputs)[0] == Tensor::list({0, 3, 4}));
}

TEST_CASE("MatMul absorbs a Transpose of its right matrices only") {
  const auto product = [](const Extents& axes) {
    return optimized([&](Builder& b) {
      const Value a = b.input({3, 3, 3});
      return emit(MatMul{}, {a, transpose(b.input({3, 3, 3}), axes)});
    });
  };
  CHECK(product({0, 2, 1}) == "MatMul");
  CHECK(product({2, 1, 0}) == "Transpose MatMul");
}

TEST_CASE("a large constant is transposed only if no MatMul can read it as it is") {
  CHECK(optimized([](Builder& b) {
          return emit(MatMul{}, {b.input({1, 80}), transpose(b.weights({90, 80}), {1, 0})});
        }) == "MatMul");
  CHECK(optimized([](Builder& b) { return b.input({90}) + transpose(b.weights({90, 80}), {1, 0}); }) == "Add");
}

TEST_CASE("a Concat that extends another reads that one") {
  Builder b;
  const Values parts{b.input({1, 2}), b.input({1, 3}), b.input({1, 4}), b.input({1, 5})};
  for (int count = 2; count <= 4; ++count) b.output(emit(Concat{1}, {parts.begin(), parts.begin() + count}));
  optimize(b.graph());
  const std::vector<Port>& outputs = b.graph().outputs();
  CHECK(b.graph().producer(outputs[1].value)->inputs == Values{outputs[0].value, parts[2]});
  CHECK(b.graph().producer(outputs[2].value)->inputs == Values{outputs[1].value, parts[3]});
}

TEST_CASE("f16 is rounded where the file casts to it or from it, but not between operators") {
  const auto outline_of = [](const Recipe& recipe) {
    Builder b;
    b.output(recipe(b));
    optimize(b.graph());
    return outline(b.graph());
  };
  CHECK(outline_of([](Builder& b) { return b.call("Log", {b.call("Exp", {b.input({3}, Element::f16)})}); }) ==
        "Cast Exp+Log Cast");
  CHECK(outline_of([](Builder& b) { return b.call("Log", {cast(b.input({3}), Element::f16)}); }) ==
        "Cast Cast Log Cast");
  CHECK(outline_of([](Builder& b) {
          return b.call("Cast", {b.call("Exp", {b.input({3}, Element::f16)})}, {{"to", int64_t{1}}});
        }) == "Cast Exp Cast Cast");
  CHECK(outline_of([](Builder& b) {
          const Value x = b.input({3, 2}, Element::f16);
          const Value moved = b.call("Transpose", {b.call("Exp", {x})});
          return b.call("Log", {b.call("Where", {b.input({3}, Element::boolean), moved, scalar_like(x, 1)})});
        }) == "Cast Exp Transpose Where Log Cast");
  CHECK(outline_of([](Builder& b) {
          const Value x = b.input({3}, Element::f16);
          const Value curve = b.call("Erf", {b.call("Div", {x, scalar_like(x, std::sqrt(2))})});
          return b.call("Mul", {b.call("Mul", {x, b.call("Add", {curve, scalar_like(x, 1)})}), scalar_like(x, 0.5)});
        }) == "Cast Gelu Cast");
}

TEST_CASE("adjacent Slices are not concatenated") {
  const auto joined = [](int64_t start, int64_t end, int axis) {
    return optimized([=](Builder& b) {
      const Value x = b.input({Dim::symbol(), 6});
      return emit(Concat{axis}, {slice(x, 1, 0, 3), slice(x, 1, start, end)});
    });
  };
  CHECK(joined(3, 6, 1).empty());
  CHECK(joined(3, 5, 1) == "Slice");
  CHECK(joined(4, 6, 1) == "Slice Slice Concat");
  CHECK(joined(3, 6, 0) == "Slice Slice Concat");
}

TEST_CASE("a Gather of evenly spaced indices is a Slice") {
  const auto gathered = [](const Extents& indices) {
    return optimized([&](Builder& b) { return emit(Gather{1}, {b.input({2, 6}), b.list(indices)}); });
  };
  CHECK(gathered({1, 3, 5}) == "Slice");
  CHECK(gathered({-2, -1}) == "Slice");
  CHECK(gathered({0, 1, 2, 3, 4, 5}).empty());
  CHECK(gathered({0, 1, 4}) == "Gather");
  CHECK(gathered({-1, 0, 1}) == "Gather");
  CHECK(gathered({2, 2}) == "Gather");
  CHECK(optimized([](Builder& b) { return emit(Gather{0}, {b.input({Dim::symbol(), 2}), b.integer(-1)}); }) ==
        "Slice Reshape");
}

TEST_CASE("a Gather of a whole axis goes") {
  const auto from = [](int64_t start) {
    return optimized([=](Builder& b) {
      const Value x = b.input({Dim::symbol()});
      return emit(Gather{0}, {x, emit(Range{}, {b.integer(start), reshape(b.call("Shape", {x}), {}), b.integer(1)})});
    });
  };
  CHECK(from(0).empty());
  CHECK(from(1) == "Range Gather");
}

TEST_CASE("Conv absorbs zeros padded around its image") {
  const auto padded = [](const Extents& pads, double filler, const std::string& mode = "constant") {
    return optimized([&](Builder& b) {
      return b.conv(b.call("Pad", {b.input({1, 2, 5, 5}), b.list(pads), b.number(filler)}, {{"mode", mode}}), 2);
    });
  };
  CHECK(padded({0, 0, 1, 2, 0, 0, 0, 3}, 0) == "Conv");
  CHECK(padded({0, 0, 1, 2, 0, 0, 0, 3}, 1) == "Pad Conv");
  CHECK(padded({0, 0, 1, 2, 0, 0, 0, 3}, 0, "edge") == "Pad Conv");
  CHECK(padded({0, 0, -1, 0, 0, 0, 0, 0}, 0) == "Pad Conv");
  CHECK(padded({0, 1, 0, 0, 0, 0, 0, 0}, 0) == "Pad Conv");
}

TEST_CASE("arithmetic comes before an Expand") {
  CHECK(optimized([](Builder& b) { return b.input({2, 3}) + emit(Expand{}, {b.input({3}), b.list({2, 3})}); }) ==
        "Add");
  CHECK(optimized([](Builder& b) { return b.input({3}) + emit(Expand{}, {b.input({3}), b.list({2, 3})}); }) ==
        "Add Expand");
}

TEST_CASE("a mask that hides nothing vanishes") {
  CHECK(optimized([](Builder& b) {
          const Value x = b.input({Dim::symbol(), 4});
          const Value keep = emit(Expand{}, {cast(b.number(1), Element::boolean), b.call("Shape", {x})});
          return x + b.call("Where", {b.call("And", {keep, keep}), b.number(0), b.number(-1e30)});
        }).empty());
}

TEST_CASE("powers and divisions become products where that is exact enough") {
  const auto power = [](double exponent) {
    return optimized([=](Builder& b) { return b.call("Pow", {b.input({9}), b.number(exponent)}); });
  };
  CHECK(power(2) == "Mul");
  CHECK(power(3) == "Mul+Mul");
  CHECK(power(2.5) == "Pow");
  CHECK(optimized([](Builder& b) { return b.input({9}) / -8; }) == "Mul");
  CHECK(optimized([](Builder& b) { return b.input({9}) / 3; }) == "Div");
  CHECK(optimized([](Builder& b) { return b.input({9}, Element::i32) / 2; }) == "Div");
  CHECK(optimized([](Builder& b) { return b.input({9}) - b.weights({9}); }) == "Add");
  CHECK(optimized([](Builder& b) { return b.weights({9}) - b.input({9}); }) == "Sub");
}

}  // namespace
}  // namespace sprat::test
