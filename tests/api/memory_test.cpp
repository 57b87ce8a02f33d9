// The memory limit, warming and trimming.
#include <array>
#include <cmath>
#include <future>
#include <sprat/state.hpp>

#include "tests/api/service_models.hpp"

namespace sprat::test {
namespace {

constexpr int64_t mebibyte = 1 << 20;
constexpr int64_t floats_a_mebibyte = mebibyte / 4;

Options limited_to(size_t bytes) {
  Options options = on_threads(1);
  options.memory_limit = bytes;
  return options;
}

Value ones(Builder& graph) {
  const float one = 1;
  return node("ConstantOfShape", {graph.input("count", Element::i64, {1})}, {{"value", view(&one, {1})}});
}

Outputs run_on(const Model& model, int64_t mebibytes) {
  const int64_t count = mebibytes * floats_a_mebibyte;
  return model.run({view(&count, {1})});
}

TEST_CASE("a run that needs too much fails alone, and outputs count while they live", "[service]") {
  Builder graph;
  graph.output("y", ones(graph));
  const Model model = graph.compile(limited_to(10 * mebibyte));
  check_error(ErrorCode::too_large, "needs 1099511627776 bytes, but the memory limit is 10485760",
              [&] { run_on(model, mebibyte); });
  {
    const Outputs held = run_on(model, 6);
    check_error(ErrorCode::too_large, "needs 5242880 more bytes, but the memory limit is 10485760, and 629",
                [&] { run_on(model, 5); });
    CHECK(held[0].values<float>()[6 * floats_a_mebibyte - 1] == 1);
  }
  // What earlier runs left behind stands in no one's way.
  for (const int64_t mebibytes : {8, 9, 2, 9}) {
    CHECK(run_on(model, mebibytes)[0].shape()[0] == mebibytes * floats_a_mebibyte);
  }
  CHECK(model.memory_use().held_bytes >= 9 * mebibyte);
  model.trim();
  CHECK(model.memory_use().held_bytes == 0);

  const int64_t count = 20 * floats_a_mebibyte;
  Floats own(count);
  std::array outputs{Output(own.data(), 20 * mebibyte)};
  model.run_into({view(&count, {1})}, outputs);
  CHECK(own.back() == 1);
}

TEST_CASE("runs share the limit, and idle contexts give way", "[service]") {
  std::function<void()> meanwhile;
  Builder graph({{}, hooked([&] { meanwhile ? std::exchange(meanwhile, {})() : void(); })});
  graph.output("y", node("ReduceMax", {node("test.Hook", {ones(graph)})}));
  const Model model = graph.compile(limited_to(21 * mebibyte));
  const auto answer = [&](int64_t mebibytes) { return contents(run_on(model, mebibytes)[0]); };

  meanwhile = [&] {
    check_error(ErrorCode::too_large, "are in use", [&] { std::async(std::launch::async, answer, 8).get(); });
    model.trim();
  };
  CHECK(answer(8) == Floats{1});

  const int64_t count = 3 * floats_a_mebibyte;
  model.warm({view(&count, {1})}, 3);
  CHECK(model.memory_use().held_bytes >= 9 * mebibyte);
  CHECK(answer(10) == Floats{1});
  check_error(ErrorCode::too_large, "memory limit", [&] { model.warm({view(&count, {1})}, 7); });
  CHECK(answer(1) == Floats{1});
}

TEST_CASE("the limit ends a Loop that grows, and a state that does", "[service]") {
  Builder looping;
  const auto add_one = [](const Value& carried) { return carried + 1; };
  looping.output("all", repeat(looping, looping.input("x", Element::f32, {256}), add_one, true)[1]);
  const Model model = looping.compile(limited_to(mebibyte));
  const Floats x(256);
  const auto run = [&](int64_t trips) { return model.run({view(x, {256}), view(&trips, {})}); };
  check_error(ErrorCode::too_large, "memory limit", [&] { run(endless); });
  CHECK(contents(run(3)[0]).back() == 3);

  Builder growing;
  const Value past = growing.input("past", Element::f32, {"length"});
  growing.output("present", node("Concat", {past, growing.input("x", Element::f32, {256})}, {{"axis", 0}}));
  const Model small = growing.compile(limited_to(mebibyte));
  check_error(ErrorCode::too_large, "memory limit",
              [&] { State(small, {{"past", "present"}}, mebibyte).run({view(x, {256})}); });
  State state(small, {{"past", "present"}}, 1024);
  state.run({view(x, {256})});
  CHECK(contents(state.read("past")) == x);
}

TEST_CASE("weights do not count, even those that a run prepares", "[service]") {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {1, 64, 32, 32});
  Builder heavy = graph.body();
  Builder light = graph.body();
  Floats filters(size_t{64} * 64 * 9);
  for (size_t i = 0; i < filters.size(); ++i) filters[i] = std::sin(static_cast<float>(i));
  const std::vector<int64_t> pads{1, 1, 1, 1};
  heavy.output("", heavy.add({"Conv", {x, graph.constant(filters, {64, 64, 3, 3})}, {{"pads", pads}}})[0]);
  light.output("", light.add({"Neg", {x}})[0]);
  const Value is_heavy = graph.input("is_heavy", Element::boolean, {});
  graph.output("y", node("If", {is_heavy}, {{"then_branch", heavy}, {"else_branch", light}}));
  const View image = blank(Element::f32, {1, 64, 32, 32});

  const Model model = graph.compile(limited_to(8 * mebibyte));
  const bool yes = true;
  model.warm({image, view(&yes, {})});
  CHECK(model.memory_use().weight_bytes > 2 * filters.size() * sizeof(float));  // With Winograd's transform of them.

  const Model other = graph.compile();
  const size_t before = other.memory_use().weight_bytes;
  other.warm({image, blank(Element::boolean, {})});
  CHECK(other.memory_use().weight_bytes > before);  // The branch that was not taken is compiled too.
}

TEST_CASE("warmed sizes alternate, with right answers and no new memory", "[service]") {
  const Builder graph = product_graph(64);
  const Model model = graph.compile(limited_to(64 * mebibyte));
  const Model cold = graph.compile();
  for (int64_t rows = 1; rows <= 8; ++rows) model.warm({{"x", blank(Element::f32, {rows, 64})}}, 2);
  const size_t held = model.memory_use().held_bytes;
  const Floats x = small_numbers(int64_t{8} * 64);
  for (const int64_t rows : {3, 8, 1, 8, 5, 3}) {
    const View some = view(x.data(), {rows, 64});
    CHECK(contents(model.run({some})[0]) == contents(cold.run({some})[0]));
  }
  CHECK(model.memory_use().held_bytes == held);

  check_error(ErrorCode::invalid, "callers must be from 1", [&] { model.warm({blank(Element::f32, {1, 64})}, 0); });
  check_error(ErrorCode::invalid, "negative", [&] { model.warm({blank(Element::f32, {-1, 64})}); });
  check_error(ErrorCode::invalid, "'x'", [&] { model.warm({blank(Element::string, {1, 64})}); });
}

}  // namespace
}  // namespace sprat::test
