// Custom operators: what their callbacks see, what they are held to, and how long they live.
#include <atomic>
#include <sprat/builder.hpp>
#include <sprat/custom.hpp>
#include <thread>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

const Floats one_two{1, 2};

Types same_type(const Call& call) { return {call.type(0)}; }

void twice(Run& run) {
  auto* y = run.output<float>(0);
  for (const float x : run.input(0).values<float>()) *y++ = 2 * x;
}

Registry only(Registry::ShapeRule rule, Registry::Compute compute) {
  Registry registry;
  registry.add("test", "Op", std::move(rule), std::move(compute));
  return registry;
}

Options options_with(const Registry& registry) {
  Options options;
  options.threads = 1;
  options.registry = registry;
  return options;
}

// The operator on a vector of free length, with a step behind it.
Builder graph_of(const Registry& registry, size_t output_count = 1) {
  Builder graph({{}, registry});
  const Value x = graph.input("x", Element::f32, {"n"});
  for (const Value& y : graph.add({"test.Op", {x}, {}, output_count, "mine"})) graph.output("", y + 1);
  return graph;
}

Floats answer(const Model& model) { return contents(model.run({view(one_two, {2})})[0]); }

TEST_CASE("a custom operator runs from a file only with its registry", "[custom]") {
  const TemporaryFolder folder;
  const Registry registry = only(same_type, twice);
  graph_of(registry).save(folder / "m.onnx");
  CHECK(answer(Model::load(folder / "m.onnx", options_with(registry))) == Floats{3, 5});
  CHECK(answer(Model::load(folder / "m.onnx", options_with(only(same_type, [](Run& run) { run.allocate(0); })))) ==
        Floats{1, 1});
  check_error(ErrorCode::unsupported, "unsupported operator: test.Op", [&] { Model::load(folder / "m.onnx"); });
}

TEST_CASE("a custom operator runs in a local function", "[custom]") {
  const std::string own_node = node_on_a_and_b("Op", "c") + field(7, "test");
  const std::string own_opset = field(9, field(1, "test") + field(2, 7));
  const std::string function = field(1, "Local") + field(4, "a") + field(4, "b") + field(5, "c") + field(7, own_node);
  const std::string bytes = sum_and_difference("Local") + field(25, function + own_opset);
  const Model model = Model::load_bytes(bytes.data(), bytes.size(), options_with(only(same_type, twice)));
  CHECK(contents(model.run({view(one_two, {1, 2}), view(one_two, {1, 2})})["sum"]) == Floats{2, 4});
}

TEST_CASE("a custom operator runs in a loop in a branch", "[custom]") {
  const TemporaryFolder folder;
  const Registry registry = only(same_type, twice);
  Builder graph({{}, registry});
  const Value x = graph.input("x", Element::f32, {"n"});
  Builder taken = graph.body();
  Builder other = graph.body();
  Builder body = taken.body();
  body.input("", Element::i64, {});
  body.output("", body.input("", Element::boolean, {}));
  body.output("", node("test.Op", {body.input("", Element::f32, {"n"})}));
  taken.output("", taken.add({"Loop", {Integers(3), {}, x}, {{"body", body}}}).front());
  other.output("", x);
  graph.output("y", node("If", {reduce_sum(x) > 0}, {{"then_branch", taken}, {"else_branch", other}}));
  graph.save(folder / "m.onnx");
  CHECK(answer(graph.compile()) == Floats{8, 16});
  CHECK(answer(Model::load(folder / "m.onnx", options_with(registry))) == Floats{8, 16});
}

TEST_CASE("callbacks see attributes, omitted inputs, strings and free sizes", "[custom]") {
  const auto rule = [](const Call& call) {
    CHECK(call.integer("i") == 3);
    CHECK(call.integer("absent", 4) == 4);
    CHECK(call.real("f") == 0.5);
    CHECK(call.string("s") == "text");
    CHECK(contents(call.tensor("t")) == one_two);
    CHECK(call.integers("is")[1] == 6);
    CHECK(call.reals("fs").size() == 1);
    CHECK(call.strings("ss") == std::vector<std::string_view>{"a", "bc"});
    check_error(ErrorCode::invalid, "'f' must hold an integer", [&] { call.integer("f", 0); });
    check_error(ErrorCode::invalid, "input 1 is missing", [&] { call.type(1); });
    const std::vector<Dim> shape = call.type(0).shape;
    return Types{{Element::f32, {shape[2], shape[0], "new"}}, {Element::boolean, {}}};
  };
  const auto compute = [](Run& run) { *run.output<float>(0, {1, 2, 1}) = run.input(2).strings()[0].size(); };
  Builder graph({{}, only(rule, compute)});
  const Value x = graph.input("x", Element::f32, {"n", Dim(), Dim()});
  const Value y = node("test.Op", {x, {}, graph.constant(Tensor::of_strings({"seven.."}, {}))},
                       {{"i", 3},
                        {"f", 0.5},
                        {"s", "text"},
                        {"t", view(one_two, {2})},
                        {"is", {5, 6}},
                        {"fs", {1.5}},
                        {"ss", {"a", "bc"}}});
  CHECK(to_string(y) == "float32[?, n, ?]");
  graph.output("y", y);
  CHECK(contents(graph.compile().run({view(Floats(6), {2, 3, 1})})[0]) == Floats{7, 0});
}

TEST_CASE("what a callback throws names the node, and the model goes on", "[custom]") {
  const auto refuse = [](const Call&) -> Types { throw Error(ErrorCode::unsupported, "not today"); };
  check_error(ErrorCode::unsupported, "test.Op node 'mine' on float32[n]: not today",
              [&] { graph_of(only(refuse, twice)); });

  int calls = 0;
  const auto flaky = [&](Run& run) {
    if (++calls == 1) throw std::out_of_range("first");
    if (calls == 2) throw calls;
    twice(run);
  };
  const Model model = graph_of(only(same_type, flaky)).compile();
  check_error(ErrorCode::invalid, "test.Op node 'mine': first", [&] { answer(model); });
  check_error(ErrorCode::invalid, "unknown type", [&] { answer(model); });
  CHECK(answer(model) == Floats{3, 5});
}

TEST_CASE("a run is held to its shape rule", "[custom]") {
  const auto refused = [](const std::string& words, const Registry::ShapeRule& rule, const Registry::Compute& compute,
                          size_t outputs = 1) {
    check_error(ErrorCode::invalid, words, [&] { answer(graph_of(only(rule, compute), outputs).compile()); });
  };
  const auto two_free = [](const Call&) { return Types(2, {Element::f32, {"k"}}); };
  refused("2 outputs are asked for, but the shape rule declares 1", same_type, twice, 2);
  refused("the run gave no output 0", same_type, [](Run&) {});
  refused("there is no output 1", same_type, [](Run& run) { run.allocate(1); });
  refused("declared as float32[2], not [3]", same_type, [](Run& run) { run.output<float>(0, {3}); });
  refused("holds float32, not int64", same_type, [](Run& run) { run.output<int64_t>(0); });
  refused("the run must give its shape", two_free, twice);
  refused("allocated twice", same_type, [](Run& run) {
    twice(run);
    twice(run);
  });
  refused("the size 'k' is both 1 and 2", two_free, [](Run& run) {
    run.output<float>(0, {1});
    run.output<float>(1, {2});
  });
  const auto fickle = [](const Call& call) { return Types{{Element::f32, {call.type(0).shape[0].size.value_or(5)}}}; };
  refused("is float32[2], but the shape rule gave float32[5] before the run", fickle, twice);
}

TEST_CASE("a name is registered once, and never over sprat's own", "[custom]") {
  Registry registry = only(same_type, twice);
  check_error(ErrorCode::invalid, "already", [&] { registry.add("test", "Op", same_type, twice); });
  check_error(ErrorCode::invalid, "its own 'Relu'", [&] { registry.add("ai.onnx", "Relu", same_type, twice); });
  check_error(ErrorCode::invalid, "its own 'If'", [&] { registry.add("", "If", same_type, twice); });
  check_error(ErrorCode::invalid, "its own 'Im2Col'", [&] { registry.add("ai.sprat", "Im2Col", same_type, twice); });
}

TEST_CASE("a model keeps its operators for as long as any thread runs it", "[custom]") {
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> watch = token;
  std::optional model = graph_of(only(same_type, [kept = std::move(token)](Run& run) { twice(run); })).compile();
  std::atomic<int> right = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 50; ++i) right += answer(*model) == Floats{3, 5} ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == 200);
  CHECK(!watch.expired());
  model.reset();
  CHECK(watch.expired());
}

}  // namespace
}  // namespace sprat::test
