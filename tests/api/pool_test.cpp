// Thread pools, the host's and shared ones, and the order in which handles end.
#include <array>
#include <deque>
#include <future>
#include <numeric>
#include <sprat/inside.hpp>
#include <sprat/state.hpp>

#include "tests/api/service_models.hpp"

namespace sprat::test {
namespace {

using Work = std::function<void()>;

constexpr int64_t size = 256;

Options on(const ThreadPool& pool) {
  Options options;
  options.thread_pool = pool;
  return options;
}

Floats product_by(const Model& model) {
  return contents(model.run({view(small_numbers(size * size), {size, size})})[0]);
}

bool is_right(const Model& model) {
  static const Floats expected = product_by(product_graph(size).compile(on_threads(1)));
  return product_by(model) == expected;
}

TEST_CASE("a host's pool may run work at once, drop it or refuse it", "[service]") {
  const std::array<ThreadPool::Scheduler, 3> manners{[](const Work& work) { work(); }, [](const Work&) {},
                                                     [](const Work&) { throw std::runtime_error("full"); }};
  for (const auto& manner : manners) {
    int calls = 0;
    const Model model = product_graph(size).compile(on(ThreadPool(4, [&](const Work& work) {
      ++calls;
      manner(work);
    })));
    calls = 0;
    CHECK(is_right(model));
    CHECK(calls >= 3);
    CHECK(model.threads() == 4);
  }
}

TEST_CASE("a busy pool gets one piece of work a thread, and may run it after all has ended", "[service]") {
  std::vector<Work> queue;
  auto context = std::make_shared<int>();
  {
    const Model model =
        product_graph(size).compile(on(ThreadPool(4, [&queue, context](const Work& work) { queue.push_back(work); })));
    for (int run = 0; run < 3; ++run) CHECK(is_right(model));
    CHECK(context.use_count() == 2);
  }
  CHECK(context.use_count() == 1);
  CHECK(queue.size() == 3);
  for (const Work& work : queue) work();
}

TEST_CASE("models and their callers share a pool, of our threads or the host's", "[service]") {
  std::mutex mutex;
  std::deque<std::future<void>> started;
  const auto start_thread = [&](const Work& work) {
    const std::scoped_lock lock(mutex);
    started.push_back(std::async(std::launch::async, work));
  };
  for (const ThreadPool& pool : {ThreadPool(6), ThreadPool(6, start_thread)}) {
    const std::array models{product_graph(size).compile(on(pool)), product_graph(size).compile(on(pool))};
    const auto call_often = [&](const Model& model) {
      int right = 0;
      for (int run = 0; run < 10; ++run) right += static_cast<int>(is_right(model));
      return right;
    };
    std::array<std::future<int>, 4> callers;
    for (size_t i = 0; i < callers.size(); ++i) callers[i] = std::async(std::launch::async, call_often, models[i % 2]);
    for (auto& caller : callers) CHECK(caller.get() == 10);

    Options clashing = on(pool);
    clashing.threads = 2;
    check_error(ErrorCode::invalid, "threads is 2, but the thread pool has 6",
                [&] { product_graph(2).compile(clashing); });
  }
  CHECK_FALSE(started.empty());
}

TEST_CASE("a host's pool serves oneDNN", "[service]") {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {1, 16, 16, 16, 16});
  graph.output("y", node("Conv", {x, graph.constant(Floats(size_t{16} * 27, 1), {16, 1, 3, 3, 3})}, {{"group", 16}}));
  int calls = 0;
  const Model model = graph.compile(on(ThreadPool(2, [&](const Work&) { ++calls; })));
  const Floats ones(size_t{1} << 16, 1);
  const View input = view(ones, {1, 16, 16, 16, 16});
  CHECK(contents(model.run({input})[0]) == Floats(size_t{16} * 14 * 14 * 14, 27));

  calls = 0;
  const std::vector<Step> steps = model.profile({input});
  CHECK(std::any_of(steps.begin(), steps.end(), [](const Step& step) { return step.kernel == "onednn"; }));
  CHECK(calls > 0);
}

// One of each kind of handle, all made from one another. Each C++ object holds only its own.
class Handles {
 public:
  static constexpr int count = 7;

  explicit Handles(const std::shared_ptr<int>& context)
      : registry_(hooked([context] {})),
        pool_(ThreadPool(2, [context](const Work&) {})),
        graph_(Builder({{}, *registry_})),
        body_(graph_->body()) {
    const Value sum = graph_->input("past", Element::f32, {}) + graph_->input("x", Element::f32, {});
    graph_->output("present", sum);
    graph_->output("y", node("test.Hook", {sum}));
    model_ = graph_->compile(on(*pool_));
    state_.emplace(*model_, std::vector<Feedback>{{"past", "present"}});
    const CancelToken token;
    results_ = {token, model_->run({one_, one_}, {std::nullopt, token}), Explanation(*model_, {one_, one_})};
  }

  void destroy(int handle) {
    const auto reset_one = [&](auto&... all) { ((handle-- == 0 ? all.reset() : void()), ...); };
    reset_one(registry_, pool_, graph_, body_, model_, state_, results_);
  }

  bool do_the_others_work() {
    if (graph_) graph_->constant(one_);
    if (body_) body_->constant(one_);
    if (state_) state_->reset();
    return (!model_ || contents(model_->run({one_, one_})["y"]) == Floats{2}) &&
           (!state_ || contents(state_->run({one_})["y"]) == Floats{1}) &&
           (!results_ || (contents(results_->outputs["y"]) == Floats{2} && !results_->token.is_cancelled() &&
                          results_->explanation.stages()[0]->runs == 1));
  }

 private:
  struct Results {
    CancelToken token;
    Outputs outputs;
    Explanation explanation;
  };

  static constexpr float one = 1;
  View one_ = view(&one, {});
  std::optional<Registry> registry_;
  std::optional<ThreadPool> pool_;
  std::optional<Builder> graph_;
  std::optional<Builder> body_;
  std::optional<Model> model_;
  std::optional<State> state_;
  std::optional<Results> results_;
};

TEST_CASE("handles may be destroyed in any order", "[service]") {
  const auto context = std::make_shared<int>();
  std::array<int, Handles::count> order{};
  std::iota(order.begin(), order.end(), 0);
  do {
    Handles handles(context);
    for (const int handle : order) {
      handles.destroy(handle);
      REQUIRE(handles.do_the_others_work());
    }
    REQUIRE(context.use_count() == 1);
  } while (std::next_permutation(order.begin(), order.end()));
}

}  // namespace
}  // namespace sprat::test
