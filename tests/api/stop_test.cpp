// Deadlines and cancel tokens.
#include <array>
#include <cmath>
#include <future>
#include <sprat/state.hpp>

#include "tests/api/models.hpp"
#include "tests/api/service_models.hpp"

namespace sprat::test {
namespace {

using namespace std::chrono_literals;

const Floats one_two{1, 2};

TEST_CASE("every kind of run heeds a deadline and a token", "[service]") {
  const std::string bytes = sum_and_difference();
  const Model model = Model::load_bytes(bytes.data(), bytes.size());
  State state(model, {{"a", "sum"}});
  const View x = view(one_two, {1, 2});
  Floats sum(2);
  Floats difference(2);
  std::array outputs{Output(sum.data(), 8), Output(difference.data(), 8)};
  const auto all_fail = [&](ErrorCode code, const std::string& words, const RunOptions& options) {
    check_error(code, words, [&] { model.run({x, x}, options); });
    check_error(code, words, [&] { model.run_into({x, x}, outputs, options); });
    check_error(code, words, [&] { model.warm({x, x}, 1, options); });
    check_error(code, words, [&] { state.run({x}, options); });
  };

  const CancelToken token;
  for (const Deadline passed : {after(0s), after(-1h), Deadline(), Deadline::min()}) {
    all_fail(ErrorCode::timeout, "deadline", {passed, token});
  }
  for (const Deadline far : {after(1h), after(std::chrono::hours::max()), Deadline::max()}) {
    CHECK(contents(model.run({x, x}, {far, token})["sum"]) == Floats{2, 4});
  }
  CHECK_FALSE(token.is_cancelled());
  CancelToken(token).cancel();
  CHECK(token.is_cancelled());
  all_fail(ErrorCode::cancelled, "cancelled", {std::nullopt, token});

  model.run_into({x, x}, outputs, {after(1h)});
  CHECK(sum == Floats{2, 4});
  CHECK(contents(state.run({x})[0]) == Floats{-1, -2});
}

TEST_CASE("an endless Loop stops, and other runs go on", "[service]") {
  std::promise<void> begun;
  std::once_flag once;
  Builder graph({{}, hooked([&] { std::call_once(once, [&] { begun.set_value(); }); })});
  const Value x = node("test.Hook", {graph.input("x", Element::f32, {2})});
  graph.output("y", repeat(graph, x, [](const Value& carried) { return carried + 1; })[0]);
  const Model model = graph.compile();
  const auto run = [&](int64_t trips, const RunOptions& options) {
    return contents(model.run({view(one_two, {2}), view(&trips, {})}, options)[0]);
  };

  const CancelToken token;
  auto other = std::async(std::launch::async, run, endless, RunOptions{std::nullopt, token});
  begun.get_future().wait();
  check_error(ErrorCode::timeout, "deadline", [&] { run(endless, {after(20ms)}); });
  CHECK(run(3, {}) == Floats{4, 5});
  token.cancel();
  check_error(ErrorCode::cancelled, "cancelled", [&] { other.get(); });
  CHECK(run(2, {}) == Floats{3, 4});
}

TEST_CASE("a run that is stopped after its cache has grown leaves the state as it was", "[service]") {
  CancelToken token;
  bool cancels = false;
  Builder graph({{}, hooked([&] { cancels ? token.cancel() : void(); })});
  const Value past = graph.input("past", Element::f32, {"length"});
  const Value present = node("Concat", {past, graph.input("x", Element::f32, {1})}, {{"axis", 0}});
  graph.output("present", present);
  graph.output("sum", node("test.Hook", {node("ReduceSum", {present})}));
  State state(graph.compile(), {{"past", "present"}}, 4);
  const auto append = [&](float x) { return contents(state.run({view(&x, {1})}, {std::nullopt, token})[0]); };

  for (int count = 1; count <= 6; ++count) {
    cancels = true;
    check_error(ErrorCode::cancelled, "cancelled", [&] { append(100); });
    cancels = false;
    token = {};
    CHECK(append(1) == Floats{static_cast<float>(count)});
  }
  CHECK(contents(state.read("past")) == Floats(6, 1));
}

TEST_CASE("a run stops inside one large product, which a far deadline does not change", "[service]") {
  constexpr int64_t size = 4096;
  const Model model = product_graph(size).compile(on_threads(1));
  const Floats x(size * size, 0.1F);
  Floats y(size * size, NAN);
  std::array outputs{Output(y.data(), y.size() * sizeof(float))};
  check_error(ErrorCode::timeout, "deadline", [&] { model.run_into({view(x, {size, size})}, outputs, {after(20ms)}); });
  CHECK(std::isnan(y.back()));

  const View some = view(x.data(), {70, size});
  const bool are_equal = contents(model.run({some}, {after(1h)})[0]) == contents(model.run({some})[0]);
  CHECK(are_equal);
}

TEST_CASE("the C API checks what services give it", "[service]") {
  const auto refused = [](const std::string& words, sprat_error* error) {
    check_error(ErrorCode::invalid, words, [&] { detail::check(error); });
  };
  const Model model = product_graph(2).compile();
  const sprat_run_options unsized{};
  const sprat_scheduler mute{sizeof mute};
  sprat_tensor* output = nullptr;
  sprat_thread_pool* pool = nullptr;
  refused("options->size", sprat_model_run_with(model.raw(), &unsized, nullptr, 0, &output, 1));
  refused("'model'", sprat_model_warm(nullptr, nullptr, nullptr, 0, 1));
  refused("'token'", sprat_cancel_token_create(nullptr));
  refused("'scheduler->schedule'", sprat_thread_pool_create(2, &mute, &pool));
  refused("not -1", sprat_thread_pool_create(-1, nullptr, &pool));
  CHECK(pool == nullptr);

  sprat_cancel_token_cancel(nullptr);
  sprat_model_trim(nullptr);
  CHECK_FALSE(sprat_cancel_token_is_cancelled(nullptr));
  CHECK(sprat_deadline_after(INFINITY) > sprat_deadline_after(1e9));
  const int64_t passed = sprat_deadline_after(NAN);
  CHECK((passed > 0 && passed <= sprat_deadline_after(0)));
}

}  // namespace
}  // namespace sprat::test
