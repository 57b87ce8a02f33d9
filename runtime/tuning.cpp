#include "runtime/tuning.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <numeric>

#include "ops/core/log.hpp"

namespace sprat {
namespace {

// Within the noise, the cost model's guess stands.
constexpr double least_gain = 1.02;

struct StepTrial {
  double seconds = 0;
  std::string kernels;
};

// A chain's time counts in full for each of its steps.
std::vector<StepTrial> by_instruction(const Block& block, const Trial& trial) {
  std::vector<StepTrial> steps(block.instructions.size());
  for (size_t task = 0; task < trial.seconds.size(); ++task) {
    for (const Block::Instruction& instruction : trial.binding->origins[task].instructions) {
      StepTrial& step = steps[&instruction - block.instructions.data()];
      step.seconds += trial.seconds[task];
      step.kernels += (step.kernels.empty() ? "" : " + ") + trial.binding->schedule.tasks[task].kernel;
    }
  }
  return steps;
}

double total_seconds(const Trial& trial) { return std::reduce(trial.seconds.begin(), trial.seconds.end()); }

}  // namespace

BlockKey key_of(const Block& block) {
  std::string steps;
  for (const Block::Instruction& each : block.instructions) {
    steps += text("{} {} {}\n", each.label, each.operation, each.step.kernel);
  }
  return {text("{:016x}", XXH3_64bits(steps.data(), steps.size())), block.instructions.size()};
}

std::shared_ptr<Block::Tuned> tuned_of(TunedBlocks& blocks, const BlockKey& key) {
  return blocks.try_emplace(key, std::make_shared<Block::Tuned>()).first->second;
}

Picks tune(const Block& block, absl::FunctionRef<Trial(const Picks& picks)> trial) {
  const size_t count = block.instructions.size();
  Picks next(count);
  Picks best(count);
  std::vector<bool> is_open(count, true);
  std::vector<double> least(count, std::numeric_limits<double>::infinity());
  for (bool any_open = true; any_open;) {
    const Trial tried = trial(next);
    const std::vector<StepTrial> steps = by_instruction(block, tried);
    any_open = false;
    for (size_t i = 0; i < count; ++i) {
      const auto [taken, ways] = tried.binding->choices[i];
      if (!is_open[i] || ways == 1) continue;
      log(LogLevel::debug,
          text("tuning: {} way {} {} {}", block.instructions[i].label, taken, steps[i].kernels, steps[i].seconds));
      if (steps[i].seconds * least_gain < least[i]) std::tie(least[i], best[i]) = std::pair(steps[i].seconds, taken);
      is_open[i] = taken + 1 < ways;
      next[i] = is_open[i] ? taken + 1 : best[i];
      any_open |= is_open[i];
    }
  }
  // Steps affect each other through the caches and through chains, so the whole must win too.
  const Trial guessed = trial({});
  const Picks guesses = guessed.binding->picks();
  return best != guesses && total_seconds(trial(best)) < total_seconds(guessed) ? best : guesses;
}

}  // namespace sprat
