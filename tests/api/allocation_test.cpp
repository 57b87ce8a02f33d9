// Allocations that fail, and threads that cannot be started.
#include <pthread.h>

#include <catch2/generators/catch_generators.hpp>
#include <sprat/state.hpp>

#include "tests/api/models.hpp"
#include "tests/api/networks.hpp"
#include "tests/api/service_models.hpp"
#include "tests/support/allocations.hpp"

namespace sprat::test {
namespace {

// A test tries this many of a call's allocations, evenly spread. A million tries them all.
int64_t most_points() {
  const char* given = std::getenv("SPRAT_TEST_ALLOCATIONS");
  return given != nullptr ? std::stoll(given) : 40;
}

// How a call went. It holds no memory, which would be taken for a leak.
struct Trial {
  int64_t allocations = 0;
  bool has_failed = false;
  ErrorCode code = ErrorCode::too_large;
  bool is_right = false;
  int64_t leaks = 0;
};

// Fails one allocation of `call(subject)`, and then that and all after it, each time on a new subject from `make()`.
// `is_right(subject, has_failed)` judges what is left.
template <class Make, class Call, class Judge>
void fail_allocations(const Make& make, const Call& call, const Judge& is_right) {
  const auto attempt = [&](int64_t spared, int64_t count) {
    Trial trial;
    const int64_t live_before = live_allocations();
    {
      auto subject = make();
      const int64_t before = allocation_count();
      try {
        const FailingAllocations failing(spared, count);
        call(subject);
      } catch (const Error& error) {
        trial.has_failed = true;
        trial.code = error.code();
      } catch (const std::bad_alloc&) {  // In the C++ header.
        trial.has_failed = true;
      }
      trial.allocations = allocation_count() - before;
      trial.is_right = is_right(subject, trial.has_failed);
    }
    trial.leaks = live_allocations() - live_before;
    return trial;
  };

  attempt(0, 0);  // Tables that last as long as the process are made now.
  const int64_t total = attempt(0, 0).allocations;
  int failures = 0;
  for (int64_t spared = 0; spared < total; spared += total / most_points() + 1) {
    for (const int64_t count : {int64_t{1}, endless}) {
      const Trial trial = attempt(spared, count);
      INFO(count << " failed after " << spared << " of " << total);
      CHECK(trial.code == ErrorCode::too_large);
      CHECK(trial.is_right);
      CHECK(trial.leaks == 0);
      failures += trial.has_failed ? 1 : 0;
    }
  }
  CHECK(failures > 0);
}

Options saveable() {
  Options options = on_threads(2);
  options.saveable = true;
  return options;
}

TEST_CASE("a load that finds no memory fails cleanly", "[faults]") {
  const TemporaryFolder folder;
  GENERATE(convolutional, transformer, branching)().save(folder / "model.onnx");
  compile(folder / "model.onnx", folder / "model.sprat");
  const auto file = folder / GENERATE("model.onnx", "model.sprat");
  const Floats wanted = answer(Model::load(file), 20);
  fail_allocations(
      [] { return std::optional<Model>(); }, [&](auto& model) { model = Model::load(file, on_threads(2)); },
      // A rewrite that finds no memory is left out, so the bits may differ.
      [&](const auto& model, bool has_failed) { return has_failed || are_close(answer(*model, 20), wanted); });
}

TEST_CASE("a first run, or one with new sizes, that finds no memory leaves the model right", "[faults]") {
  const Builder graph = GENERATE(convolutional, transformer, branching)();
  const bool has_run = GENERATE(false, true);
  const Floats small = answer(graph.compile(), 8);
  const Floats large = answer(graph.compile(), 64);
  const auto make = [&] {
    Model model = graph.compile(on_threads(2));
    if (has_run) answer(model, 8);
    return std::pair(model, Floats());
  };
  fail_allocations(
      make, [](auto& subject) { subject.second = answer(subject.first, 64); },
      [&](const auto& subject, bool has_failed) {
        const auto& [model, got] = subject;
        return (has_failed || are_close(got, large)) && are_close(answer(model, 64), large) &&
               are_close(answer(model, 8), small);
      });
}

TEST_CASE("a state's step that finds no memory leaves the state as it was", "[faults]") {
  const Builder graph = decoder();
  const int64_t capacity = GENERATE(4, 100);  // So the cache must move, or need not.
  const auto step = [](State& state) { return state.run({rows_of_noise(4)}); };
  const auto make = [&] {
    State state(graph.compile(on_threads(2)), {{"past", "present"}}, capacity);
    step(state);
    step(state);
    return state;
  };
  State unharmed = make();
  step(unharmed);
  const Floats wanted = contents(step(unharmed)[0]);
  fail_allocations(make, step, [&](State& state, bool has_failed) {
    if (has_failed) step(state);
    return contents(step(state)[0]) == wanted;
  });
}

TEST_CASE("a save that finds no memory leaves no file, and can be done again", "[faults]") {
  const Builder graph = GENERATE(convolutional, branching)();
  const Floats wanted = answer(graph.compile(), 20);
  const TemporaryFolder folder;
  const auto file = folder / "model.sprat";
  fail_allocations([&] { return graph.compile(saveable()); }, [&](const Model& model) { model.save(file); },
                   [&](const Model& model, bool has_failed) {
                     if (has_failed && !is_empty(file.parent_path())) return false;
                     if (has_failed) model.save(file);
                     return are_close(answer(Model::load(file, on_threads(1)), 20), wanted) && remove(file);
                   });
}

TEST_CASE("a thread that cannot be started is named, and a later load works", "[faults]") {
  const Builder graph = transformer();
  pthread_attr_t usual;
  pthread_attr_t hopeless;
  REQUIRE(pthread_getattr_default_np(&usual) == 0);
  pthread_attr_init(&hopeless);
  pthread_attr_setstacksize(&hopeless, size_t{1} << 60);
  REQUIRE(pthread_setattr_default_np(&hopeless) == 0);
  check_error(ErrorCode::too_large, "only 1 of 3 threads can be started", [&] { graph.compile(on_threads(3)); });
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&hopeless);
  pthread_attr_destroy(&usual);
  CHECK(answer(graph.compile(on_threads(3)), 8) == answer(graph.compile(on_threads(1)), 8));
}

}  // namespace
}  // namespace sprat::test
