#include "runtime/bind/tuning.hpp"

#include <absl/strings/str_join.h>

#include <numeric>

#include "ops/core/log.hpp"

namespace sprat {
namespace {

// Within the noise, the cost model's guess stands.
constexpr double least_gain = 1.02;

struct StepTrial {
  double seconds = 0;
  std::vector<std::string_view> kernels;
};

// A chain's time counts in full for each of its steps.
std::vector<StepTrial> by_instruction(const Block& block, const Trial& trial) {
  std::vector<StepTrial> steps(block.instructions.size());
  for (size_t task = 0; task < trial.seconds.size(); ++task) {
    for (const Block::Instruction& instruction : trial.binding->origins[task].instructions) {
      StepTrial& step = steps[&instruction - block.instructions.data()];
      step.seconds += trial.seconds[task];
      step.kernels.emplace_back(trial.binding->schedule.tasks[task].kernel);
    }
  }
  return steps;
}

double total_seconds(const Trial& trial) { return std::reduce(trial.seconds.begin(), trial.seconds.end()); }

}  // namespace

Picks tune(const Block& block, absl::FunctionRef<Trial(const Picks& picks)> trial) {
  const size_t count = block.instructions.size();
  Picks next(count);
  Picks best(count);
  std::vector<bool> is_open(count, true);
  std::vector<double> least(count, std::numeric_limits<double>::infinity());
  Picks guesses;
  double guessed_seconds = 0;
  for (bool is_first = true, any_open = true; any_open; is_first = false) {
    const Trial tried = trial(next);
    if (is_first) std::tie(guesses, guessed_seconds) = std::pair(tried.binding->picks(), total_seconds(tried));
    const std::vector<StepTrial> steps = by_instruction(block, tried);
    any_open = false;
    for (size_t i = 0; i < count; ++i) {
      const auto [taken, ways] = tried.binding->choices[i];
      if (!is_open[i] || ways == 1) continue;
      log(LogLevel::debug, text("tuning: {} way {} {} {}", block.instructions[i].label, taken,
                                absl::StrJoin(steps[i].kernels, " + "), steps[i].seconds));
      if (steps[i].seconds * least_gain < least[i]) std::tie(least[i], best[i]) = std::pair(steps[i].seconds, taken);
      is_open[i] = taken + 1 < ways;
      next[i] = is_open[i] ? taken + 1 : best[i];
      any_open |= is_open[i];
    }
  }
  // Steps affect each other through the caches and through chains, so the whole must win too.
  return best != guesses && total_seconds(trial(best)) < guessed_seconds ? best : guesses;
}

}  // namespace sprat
