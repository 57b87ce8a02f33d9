// The builder: types, names, mistakes, bodies, and the likeness of a built model to its saved file.
#include <sprat/builder.hpp>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

extern "C" float scaled_sum_from_c(int* releases);

namespace sprat::test {
namespace {

Floats result_of(const Value& value, Span<Input> inputs) {
  Builder graph = value.builder();
  graph.output("", cast(value, Element::f32));
  const Outputs outputs = graph.compile({.threads = 1}).run(inputs);
  return contents(outputs[outputs.size() - 1]);
}

TEST_CASE("values know their types, with free sizes as formulas", "[builder]") {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {"batch", 3, Dim()});
  const Value y = graph.input("y", Element::f32, {"batch", 1, 1});
  CHECK(x.name() == "x");
  CHECK(to_string(x + y) == "float32[batch, 3, ?]");
  CHECK(to_string(concat({y, y}, 0)) == "float32[2*batch, 1, 1]");
  CHECK(to_string(reshape(y, shape_of(squeeze(y, {1})))) == "float32[batch, 1]");
  CHECK(to_string(x < 0) == "bool[batch, 3, ?]");
  CHECK(x.shape()[0].name == "batch");
  CHECK(x.shape()[1].size == 3);
}

TEST_CASE("numbers take the type of the values beside them", "[builder]") {
  Builder graph;
  const Value i = graph.input("i", Element::i32, {2});
  const std::vector<int32_t> given{1, 4};
  CHECK(to_string(cast(i, Element::f16) * 0.5) == "float16[2]");
  CHECK(result_of((10 - i) * 2.0 / 3, {view(given, {2})}) == Floats{6, 4});
  CHECK(result_of(where(i > 2, -i, 7), {view(given, {2})}) == Floats{7, -4});
  CHECK(result_of(where(equal(i > 2, false), 0.5, 1.5), {view(given, {2})}) == Floats{0.5, 1.5});
  check_error(ErrorCode::invalid, "int32 cannot hold 0.5", [&] { i * 0.5; });
  check_error(ErrorCode::invalid, "uint8 cannot hold -1", [&] { cast(i, Element::u8) + -1; });
}

TEST_CASE("a mistake fails at its call, and leaves no trace", "[builder]") {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {"batch", 2});
  const Value stranger = Builder().input("x", Element::f32, {2});
  const Value three = graph.constant(Floats{1, 2, 3}, {3});
  const auto refused = [](const std::string& words, const auto& call) { check_error(ErrorCode::invalid, words, call); };
  refused("Add node 'sum' on float32[batch, 2], float32[3]", [&] { graph.add({"Add", {x, three}, {}, 1, "sum"}); });
  refused("colour", [&] { node("Relu", {x}, {{"colour", 1}}); });
  refused("axis", [&] { node("Softmax", {x}, {{"axis", 0.5}}); });
  refused("given twice", [&] { node("Softmax", {x}, {{"axis", 0}, {"axis", 1}}); });
  refused("gives 1 outputs, not 2", [&] { node<2>("Relu", {x}); });
  refused("at least one output", [&] { graph.add({"Relu", {x}, {}, 0}); });
  refused("belongs to another builder", [&] { x + stranger; });
  refused("has no builder", [&] { relu(Value()); });
  refused("the name 'x' is taken", [&] { graph.input("x", Element::f32, {}); });
  refused("the name 'x' is taken", [&] { graph.output("x", three); });
  refused("a size is -2", [&] { graph.input("z", Element::f32, {-2}); });
  refused("Swish needs opset 24, but the builder has 21", [&] { node("Swish", {x}); });
  refused("no outputs", [&] { graph.compile(); });
  check_error(ErrorCode::unsupported, "com.example.Marinate", [&] { node("com.example.Marinate", {x}); });
  check_error(ErrorCode::too_large, "65536 outputs", [&] { graph.add({"Split", {x}, {}, size_t{1} << 40}); });
  check_error(ErrorCode::unsupported, "opsets 18 to", [] { Builder({{{"", 13}}}); });

  graph.output("sum", graph.add({"Add", {x, x}, {}, 1, "sum"}).front());
  const Model model = graph.compile();
  CHECK(model.summary().operators == std::map<std::string, int64_t>{{"Add", 1}});
  CHECK(model.summary().opsets == std::map<std::string, int64_t>{{"", 21}});
  CHECK(model.summary().weight_count == 0);
  CHECK(contents(model.run({view(Floats{1, 2}, {1, 2})})["sum"]) == Floats{2, 4});
}

TEST_CASE("attributes of every kind reach their operator", "[builder]") {
  Builder graph({{{"ai.onnx.ml", 2}}});
  const Value words = graph.add({"Constant", {}, {{"value_strings", {"b", "c", "a"}}}}).front();
  const Value codes = node("ai.onnx.ml.LabelEncoder", {words},
                           {{"keys_strings", {"a", "b"}}, {"values_floats", {1.0, 2.0}}, {"default_float", 9.0}});
  CHECK(result_of(codes, {}) == Floats{2, 9, 1});
  const Value sevens = graph.add({"ConstantOfShape", {Integers{1, 2}}, {{"value", view(Floats{7}, {1})}}}).front();
  CHECK(result_of(node("Einsum", {node("Transpose", {sevens}, {{"perm", {1, 0}}})}, {{"equation", "ij->j"}}), {}) ==
        Floats{14});
}

TEST_CASE("a built model and its saved file are alike", "[builder]") {
  const TemporaryFolder folder;
  Builder graph;
  const Value x = graph.input("x", Element::f32, {"batch", 2});
  Floats weights{1, 2, 3, 4};
  const Value w = graph.constant(weights, {2, 2}, "w");
  weights.assign(4, 0);
  const Value product = matmul(x, w);
  graph.output("y", product + 1);
  graph.output("x", x);
  graph.output("w", w);
  graph.output("", x);
  graph.save(folder / "built.onnx");

  Options options;
  options.taps = {product.name()};
  for (const Model& model : {graph.compile(options), Model::load(folder / "built.onnx", options)}) {
    CHECK(to_string(model.outputs()[0]) == "float32[batch, 2]");
    const Outputs outputs = model.run({view(Floats{1, 10}, {1, 2})});
    CHECK(contents(outputs["y"]) == Floats{32, 43});
    CHECK(contents(outputs["x"]) == Floats{1, 10});
    CHECK(contents(outputs["w"]) == Floats{1, 2, 3, 4});
    CHECK(contents(outputs[3]) == Floats{1, 10});
    CHECK(contents(outputs[product.name()]) == Floats{31, 42});
  }
  check_error(ErrorCode::io, "missing/built.onnx", [&] { graph.save(folder / "missing/built.onnx"); });
}

TEST_CASE("a file that ONNX cannot describe is not written", "[builder]") {
  const TemporaryFolder folder;
  Builder graph;
  graph.output("items", node("SequenceConstruct", {graph.input("x", Element::f32, {1})}));
  check_error(ErrorCode::unsupported, "output 'items' cannot be saved", [&] { graph.save(folder / "items.onnx"); });
  CHECK(graph.compile().run({view(Floats{1}, {1})})[0].items().size() == 1);
  CHECK(std::filesystem::is_empty(folder / ""));
}

TEST_CASE("a model over 2 GB is refused a file", "[builder]") {
  const TemporaryFolder folder;
  Builder graph;
  // Each If holds the 4 MiB of a branch that it never takes, so little memory stands for 2 GiB.
  const Value always = graph.constant(Floats{1}, {}) > 0;
  Builder light = graph.body();
  Builder heavy = graph.body();
  light.output("", always);
  heavy.output("", heavy.constant(Floats(size_t{1} << 20), {1 << 20}));
  for (int i = 0; i < 512; ++i)
    graph.output("", node("If", {always}, {{"then_branch", light}, {"else_branch", heavy}}));
  check_error(ErrorCode::too_large, "over 2 GB", [&] { graph.save(folder / "large.onnx"); });
  CHECK(std::filesystem::is_empty(folder / ""));
}

TEST_CASE("bodies make branches and loops", "[builder]") {
  Builder graph;
  auto x = graph.input("x", Element::f32, {2});

  auto body = graph.body();
  body.input("trip", Element::i64, {});
  auto going = body.input("going", Element::boolean, {});
  auto power = body.input("power", Element::f32, {2});
  body.output("", going);
  body.output("", power * x);
  auto cube = node("Loop", {Integers(2), {}, x}, {{"body", body}});
  CHECK(result_of(cube, {view(Floats{2, 3}, {2})}) == Floats{8, 27});

  Builder kept = graph.body();
  Builder negated = graph.body();
  kept.output("", cube);
  negated.output("", negated.add({"Neg", {cube}}).front());
  const Value y = node("If", {reduce_sum(x) > 0}, {{"then_branch", kept}, {"else_branch", negated}});
  CHECK(to_string(y) == "float32[2]");
  CHECK(result_of(y, {view(Floats{-1, 2}, {2})}) == Floats{-1, 8});
  CHECK(result_of(y, {view(Floats{1, -2}, {2})}) == Floats{-1, 8});

  check_error(ErrorCode::invalid, "belongs to another builder", [&] { graph.output("leak", power); });
  check_error(ErrorCode::invalid, "must be a body of this builder", [&] { kept.add({"Loop", {}, {{"body", body}}}); });
  check_error(ErrorCode::invalid, "a body is no model", [&] { body.compile(); });
  check_error(ErrorCode::too_large, "nest over 30", [&] {
    for (int i = 0; i < 30; ++i) body = body.body();
  });
}

TEST_CASE("C builds a model with an operator of its own", "[builder]") {
  int releases = 0;
  CHECK(scaled_sum_from_c(&releases) == 36);
  CHECK(releases == 1);
}

TEST_CASE("the C builder refuses null and malformed arguments", "[builder]") {
  const Builder graph;
  const auto refused = [](const std::string& words, sprat_error* error) {
    check_error(ErrorCode::invalid, words, [&] { detail::check(error); });
  };
  const sprat_value* value = nullptr;
  refused("'builder' is null", sprat_builder_add_input(nullptr, "x", SPRAT_FLOAT32, nullptr, 0, &value));
  refused("'shape' is null", sprat_builder_add_input(graph.raw(), "x", SPRAT_FLOAT32, nullptr, 1, &value));
  refused("the rank is -1", sprat_builder_add_input(graph.raw(), "x", SPRAT_FLOAT32, nullptr, -1, &value));
  refused("'view' is null", sprat_builder_add_constant(graph.raw(), "c", nullptr, &value));
  refused("'value' is null", sprat_builder_add_output(graph.raw(), "y", nullptr));
  refused("'path' is null", sprat_builder_save(graph.raw(), nullptr));
  sprat_attribute attribute{"value_int", 99, nullptr, 0};
  const sprat_new_node constant{sizeof constant, nullptr, "Constant", nullptr, 0, &attribute, 1};
  refused("'value_int' of Constant: there is no kind 99", sprat_builder_add_node(graph.raw(), &constant, &value, 1));
  attribute.kind = SPRAT_ATTRIBUTE_INT;
  refused("'data' is null", sprat_builder_add_node(graph.raw(), &constant, &value, 1));
  CHECK(sprat_value_port(value) == nullptr);
}

}  // namespace
}  // namespace sprat::test
