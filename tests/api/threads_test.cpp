// However threads share a model or a run, the bits are those of one thread.
#include <array>
#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <future>
#include <thread>

#include "tests/api/networks.hpp"
#include "tests/api/service_models.hpp"

namespace sprat::test {
namespace {

constexpr std::array<int64_t, 5> sizes{4, 128, 12, 36, 64};

// The answers of one thread, at each of the sizes.
class Expected {
 public:
  explicit Expected(const Builder& graph) {
    const Model alone = graph.compile(on_threads(1));
    for (const int64_t rows : sizes) answers_.push_back(answer(alone, rows));
  }

  bool is_given_by(const Model& model, size_t turn, const RunOptions& options = {}) const {
    const Floats& wanted = answers_[turn % sizes.size()];
    const Floats got = answer(model, sizes[turn % sizes.size()], options);
    return got.size() == wanted.size() && std::memcmp(got.data(), wanted.data(), got.size() * sizeof(float)) == 0;
  }

 private:
  std::vector<Floats> answers_;
};

TEST_CASE("a run on eight threads gives the bits of one", "[threads]") {
  const Builder graph = GENERATE(convolutional, transformer, branching)();
  const Expected expected(graph);
  const Model model = graph.compile(on_threads(8));
  for (size_t turn = 0; turn < sizes.size(); ++turn) CHECK(expected.is_given_by(model, turn));
}

TEST_CASE("eight callers get the bits of one, while runs are cancelled and memory is trimmed", "[threads]") {
  const Builder graph = GENERATE(convolutional, transformer, branching)();
  const Expected expected(graph);
  const Model model = graph.compile(on_threads(12));  // Some workers help even when all callers are busy.
  std::promise<void> start;
  const auto count_wrong = [&, started = start.get_future().share()](size_t caller, const CancelToken& token) {
    started.wait();
    int wrong = 0;
    for (size_t turn = caller; turn < caller + 2 * sizes.size(); ++turn) {
      try {
        if (!expected.is_given_by(model, turn, {std::nullopt, token})) ++wrong;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::cancelled || !expected.is_given_by(model, turn)) ++wrong;
      }
    }
    return wrong;
  };

  const std::array<CancelToken, 8> tokens;
  std::vector<std::future<int>> callers;
  callers.reserve(tokens.size());
  for (const CancelToken& token : tokens)
    callers.push_back(std::async(std::launch::async, count_wrong, callers.size(), token));
  const auto has_ended = [](auto& caller) {
    return caller.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  start.set_value();
  for (size_t round = 0; !std::all_of(callers.begin(), callers.end(), has_ended); ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    model.trim();
    tokens[round % (tokens.size() / 2)].cancel();
  }
  for (std::future<int>& caller : callers) CHECK(caller.get() == 0);
}

}  // namespace
}  // namespace sprat::test
