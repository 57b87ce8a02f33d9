// Building graphs: folding, sizes, order, rewriting, branches and values whose rank a run decides.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "graph/optimize.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::StartsWith;

// A graph of one untyped input.
std::shared_ptr<const Graph> body(const std::function<Value(Builder& b, Value x)>& recipe) {
  Builder b;
  b.output(recipe(b, b.untyped_input()));
  return b.share();
}

std::shared_ptr<const Graph> calling(const std::string& name) {
  return body([&](Builder& b, Value x) { return b.call(name, {x}); });
}

Tensor flag(bool value) { return Tensor::scalar(Element::boolean, value); }

TEST_CASE("nodes on constants fold, unless the result would be huge") {
  Builder b;
  CHECK((b.number(2) * 3).fact().scalar() == 6);
  const Value weights = b.weights({40, 40});
  CHECK(reshape(weights, {1600}).fact().constant.bytes() == weights.fact().constant.bytes());
  CHECK(emit(Expand{}, {b.number(1), b.list({4, 4})}).fact().constant);
  CHECK_FALSE(emit(Expand{}, {b.number(1), b.list({1 << 20, 1 << 20})}).fact().constant);
  CHECK_FALSE(b.conv(b.weights({1, 64, 34, 34}), 64).fact().constant);
}

TEST_CASE("shape arithmetic becomes one node that reads the graph's input") {
  Builder b;
  const Dim n = Dim::symbol("n");
  const Value x = b.input({n, 6});
  const Value y = relu(x);
  const Value rows = b.call("Gather", {b.call("Shape", {y}), b.list({0})});
  const Value target = emit(Concat{0}, {cast(cast(rows * 4, Element::i32), Element::i64) / 2, b.list({-1})});
  CHECK(target.fact().symbolic == std::vector<Dim>{n * 2, -1});
  CHECK(b.graph().producer(target)->inputs == Values{x});
  CHECK(b.call("Equal", {rows, b.list({-1})}).fact().scalar() == 0);

  CHECK(b.output(b.call("Reshape", {y, target})).shape() == Shape{n * 2, 3});
  CHECK(b.graph().nodes().size() == 3);
  CHECK(run(b.graph(), {{Random(1).tensor({5, 6})}})[0].extents() == Extents{10, 3});
}

TEST_CASE("arithmetic on sizes that cannot be proved is left to the run") {
  Builder b;
  const Value size = b.call("Shape", {b.input({Dim::symbol()})});
  b.output((size + -5) / 2);
  b.output(b.call("Equal", {size, b.list({2})}));
  b.output(cast(size * 100, Element::i8));
  const std::vector<Tensor> outputs = run(b.graph(), {{Random(1).tensor({2})}});
  CHECK(outputs[0].get<int>(0) == -1);
  CHECK(outputs[1].get<bool>(0));
  CHECK(outputs[2].get<int>(0) == -56);
}

TEST_CASE("a size that depends on data is read off the first value that has it") {
  Builder b;
  const Value cut = b.call("Slice", {b.input({9}), b.list({0}), b.input({1}, Element::i64)});
  const Value size = b.output(b.call("Shape", {relu(cut)}));
  CHECK(b.graph().producer(size)->inputs == Values{cut});
  CHECK(run(b.graph(), {{Random(1).tensor({9}), Tensor::list({4})}})[0] == Tensor::list({4}));
}

TEST_CASE("errors name the node and its inputs") {
  Builder b;
  b.graph().set_origins({"/stem/conv"});
  CHECK_THROWS_WITH(b.call("Conv", {b.input({1, 4, 8, 8}), b.weights({8, 3, 1, 1})}),
                    StartsWith("Conv node '/stem/conv' on float32[1, 4, 8, 8], float32[8, 3, 1, 1]: "));

  const auto sum = body([](Builder& inner, Value x) {
    inner.graph().set_origins({"sum"});
    return x + inner.weights({3});
  });
  CHECK_THROWS_WITH(specialize(*sum, {{Fact{Element::f32, {4}}}}), StartsWith("Add node 'sum' on float32[4], "));
}

TEST_CASE("the longest chain runs first, and the rest just before it is read") {
  Builder b;
  const Value x = b.input({2});
  const Value shortcut = apply(Function::neg, x);
  apply(Function::floor, x);
  b.output(shortcut + apply(Function::exp, apply(Function::abs, x)));
  CHECK(outline(b.graph()) == "Abs Exp Neg Add");
}

TEST_CASE("replacing a value removes what only it needed") {
  Builder b;
  const Value x = b.input({200});
  const Value weights = b.weights({200});
  const Value product = x * weights;
  const Value old = b.output(relu(product));
  b.output(apply(Function::exp, old));
  CHECK(b.graph().replace(old, x).size() == 2);
  CHECK(outline(b.graph()) == "Exp");
  CHECK(b.graph().outputs()[0].value == x);
  CHECK_FALSE(weights.fact().constant);
  validate(b.graph());
}

TEST_CASE("a very deep graph needs no deep stack") {
  Builder b;
  const Value x = b.input({2});
  Value y = x;
  for (int i = 0; i < 48'000; ++i) y = y + x;
  b.output(y);
  optimize(b.graph());
  CHECK(b.graph().nodes().size() == 2'000);
  b.graph().replace(b.graph().outputs()[0].value, x);
  CHECK(b.graph().uses(x).size() == 1);
}

TEST_CASE("a constant condition inlines its branch") {
  Builder b;
  b.output(b.graph().branch(b.graph().constant(flag(false)), {calling("Exp"), calling("Neg")}, {b.input({2})})[0]);
  CHECK(outline(b.graph()) == "Neg");
}

TEST_CASE("an If's outputs have what both branches agree on") {
  Builder b;
  const Dim n = Dim::symbol();
  const Value condition = b.input({}, Element::boolean);
  const Value x = b.input({n, 2});
  const auto against = [&](std::shared_ptr<const Graph> other) {
    return b.graph().branch(condition, {calling("Exp"), std::move(other)}, {x})[0];
  };
  const Value wider = against(body([](Builder&, Value y) { return emit(Concat{1}, {y, y}); }));
  CHECK(wider.shape()[0] == n);
  CHECK(wider.shape()[1].is_symbol());
  CHECK_FALSE(b.graph().is_typed(against(body([](Builder& c, Value y) { return y + c.weights({1, 1, 1}); }))));
  CHECK_FALSE(b.graph().is_typed(against(body([](Builder& c, Value y) { return y + c.weights({5}); }))));
  CHECK_THROWS_WITH(b.graph().branch(x, {calling("Exp"), calling("Neg")}, {x}), StartsWith("If node: the condition"));
}

TEST_CASE("nested Ifs are typed in one walk") {
  std::shared_ptr<const Graph> inner = calling("Neg");
  for (int depth = 0; depth < 60; ++depth) {
    inner = body(
        [&](Builder& b, Value x) { return b.graph().branch(b.call("IsNaN", {x}), {calling("Exp"), inner}, {x})[0]; });
  }
  CHECK(specialize(*inner, {{Fact{Element::f32, {1}}}})->outputs()[0].value.shape() == Shape{1});
}

TEST_CASE("specializing uses known contents, and can measure every size") {
  const Dim n = Dim::symbol();
  const auto constant = specialize(*calling("Neg"), {{Fact::of(Tensor::list({4}))}});
  CHECK(constant->inputs().size() == 1);
  CHECK(constant->outputs()[0].value.fact().scalar() == -4);

  const auto compound = specialize(*calling("Shape"), {{Fact{Element::f32, {n * 2 + 1}}}});
  CHECK(run(*compound, {{Random(1).tensor({7})}})[0] == Tensor::list({7}));

  const Fact sizes{Element::i64, {1}, {}, std::vector<Dim>{n}};
  CHECK(run(*specialize(*calling("Neg"), {{sizes}}), {{Tensor::list({7})}})[0] == Tensor::list({-7}));

  Builder b;
  const Value target = b.untyped_input();
  b.output(b.call("Reshape", {b.untyped_input(), target}));
  CHECK(specialize(b.graph(), {{sizes, Fact{Element::f32, {n, 1}}}})->outputs()[0].value.shape() == Shape{n});
}

TEST_CASE("what follows an unknown rank is deferred, round after round") {
  Builder b;
  const Value x = b.input({Dim::symbol(), 2});
  const Value squeezed = b.call("Squeeze", {x});
  const Value sum = b.output(b.call("Add", {squeezed, apply(Function::neg, x)}));
  b.output(b.call("Mul", {b.call("Squeeze", {b.call("Exp", {sum})}), b.number(3)}));
  defer_untyped(b.graph());
  optimize(b.graph());
  validate(b.graph());
  CHECK(outline(b.graph()) == "Squeeze Neg Deferred");

  const std::vector<Tensor> outputs = run(b.graph(), {{Tensor::of<float>({1, 2}, {5, 6})}});
  check_close(outputs[0], Tensor::of<float>({1, 2}, {0, 0}));
  check_close(outputs[1], Tensor::of<float>({2}, {3, 3}));
}

}  // namespace
}  // namespace sprat::test
