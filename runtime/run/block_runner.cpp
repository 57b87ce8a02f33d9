#include "runtime/run/block_runner.hpp"

#include <algorithm>

#include "ops/core/fork.hpp"
#include "ops/core/log.hpp"
#include "runtime/bind/tuning.hpp"

namespace sprat {
namespace {

std::string sizes_of(Tensors inputs) {
  std::string sizes;
  for (const Tensor& input : inputs) sizes += to_string(input);
  return sizes;
}

}  // namespace

const Binding& BlockRunner::bind(Tensors inputs, const Rooms& rooms, size_t kept) {
  const auto known = std::find_if(recent_.rbegin(), recent_.rend(), [&](const Bound& bound) {
    return bound.binding->serves(inputs) && bound.binding->rooms == rooms;
  });
  if (known != recent_.rend()) {
    recent_.splice(recent_.end(), recent_, std::prev(known.base()));
  } else {
    const NoFork no_fork;  // Binding may pack the model's weights.
    std::unique_ptr<Binding> spent;
    if (recent_.size() >= std::max(kept, queue_.schedules_kept())) {
      spent = std::move(recent_.front().binding);
      recent_.pop_front();
    }
    recent_.push_back(
        {.binding = bind_block(block_, inputs, saved_picks(inputs), rooms, std::move(spent)), .is_settled = !tunes_});
  }
  return *recent_.back().binding;
}

// Without tuning the picks never change, so need no lock. With it, settling finds them.
Picks BlockRunner::saved_picks(Tensors inputs) const {
  const auto& known = block_.tuned->picks;
  if (tunes_ || known.empty()) return {};
  const auto found = known.find(sizes_of(inputs));
  return found != known.end() ? found->second : Picks();
}

void BlockRunner::run(Tensors inputs, Tensors outputs, Profile* profile) {
  Bound& bound = recent_.back();
  if (!bound.is_settled) settle(bound, inputs, outputs);
  if (profile == nullptr) return run(bound, inputs, outputs, nullptr);
  std::vector<double> seconds;
  run(bound, inputs, outputs, &seconds);
  profile->add_block(block_, *bound.binding, seconds);
}

void BlockRunner::run(Bound& bound, Tensors inputs, Tensors outputs, std::vector<double>* seconds) {
  for (;;) {
    const Binding& binding = *bound.binding;
    try {
      if (!bound.executable) bound.executable = queue_.prepare(binding.schedule);
      if (seconds != nullptr) seconds->resize(binding.schedule.tasks.size());
      return bound.executable->run(inputs, outputs, seconds != nullptr ? *seconds : std::span<double>());
    } catch (const TaskError& error) {
      const auto instructions = binding.origins[error.task].instructions;
      if (instructions.empty()) throw;
      const Block::Instruction& instruction = instructions.front();
      const size_t index = &instruction - block_.instructions.data();
      Picks picks = binding.picks();
      if (!error.refused || ++picks[index] == binding.choices[index].ways) throw error.within(instruction.label);
      log(LogLevel::warning, text("{} takes another way: {}", instruction.label, error.what()));
      bound.executable.reset();
      bound.binding = bind_block(block_, inputs, picks, binding.rooms);
    }
  }
}

// All callers take the same picks, so that they get the same bits. One tunes at a time, which also keeps timing fair.
void BlockRunner::settle(Bound& bound, Tensors inputs, Tensors outputs) {
  constexpr size_t most_tuned_sizes = 1024;
  constexpr int repeats = 5;
  const auto trial = [&](const Picks& picks) {
    Bound tried{bind_block(block_, inputs, picks, bound.binding->rooms)};
    std::vector<double> least;
    run(tried, inputs, outputs, &least);
    for (int i = 0; i < repeats; ++i) {
      std::vector<double> seconds;
      run(tried, inputs, outputs, &seconds);
      if (seconds.size() != least.size()) least = seconds;
      std::ranges::transform(least, seconds, least.begin(), std::ranges::min);
    }
    return Trial{std::move(tried.binding), std::move(least)};
  };

  const std::string sizes = sizes_of(inputs);
  const ForkSafeLock lock(block_.tuned->mutex);
  auto& known = block_.tuned->picks;
  if (!known.contains(sizes) && known.size() < most_tuned_sizes) known.emplace(sizes, tune(block_, trial));
  if (known.contains(sizes)) bound.binding = bind_block(block_, inputs, known[sizes], bound.binding->rooms);
  bound.is_settled = true;
}

}  // namespace sprat
