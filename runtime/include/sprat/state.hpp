// State for C++17: outputs that are fed back to inputs with no copy.
//
//   sprat::State state(model, {{"past", "present"}}, 1024);
//   auto out = state.run({{"token", sprat::view(&token, {1, 1})}});
#pragma once

#include <sprat/state.h>

#include <memory>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

namespace sprat {
inline namespace v1 {

// By name: each run's `output` is the next run's `input`.
struct Feedback {
  std::string input;
  std::string output;
};

// For one thread at a time. A model may have any number of states, and may be destroyed before them.
class State {
 public:
  // An output that is a Concat of its input and more, as a KV cache is, grows in place. `capacity` is the size that it
  // can reach along that axis before it must move to larger memory.
  State(const Model& model, const std::vector<Feedback>& pairs, int64_t capacity = 0) {
    std::vector<sprat_feedback> names;
    names.reserve(pairs.size());
    for (const Feedback& pair : pairs) names.push_back({pair.input.c_str(), pair.output.c_str()});
    sprat_state* made = nullptr;
    detail::check(sprat_state_create(model.raw(), names.data(), names.size(), capacity, &made));
    handle_.reset(made);
    summary_ = std::make_shared<Summary>(detail::from_c(*sprat_state_summary(made)));
  }

  // The model's, without those that are paired.
  const std::vector<Port>& inputs() const { return summary_->inputs; }
  const std::vector<Port>& outputs() const { return summary_->outputs; }

  // As a model's. A run that throws leaves the state as it was.
  Outputs run(Span<Input> inputs, const RunOptions& options = {}) {
    return Outputs(summary_, sprat_state_run_with, handle_.get(), inputs, options);
  }
  std::vector<Step> profile(Span<Input> inputs) { return detail::profile(sprat_state_profile, handle_.get(), inputs); }

  // Every value is as before the first run: the file's default, or else zeros, or empty if it grows.
  void reset() { sprat_state_reset(handle_.get()); }
  // What the next run will feed to a paired input.
  Tensor read(const std::string& input) const {
    return Tensor(detail::make<sprat_tensor>(sprat_state_read, handle_.get(), input.c_str()));
  }
  // Copies `value`, which lies in the CPU's memory.
  void write(const std::string& input, const View& value) {
    detail::check(sprat_state_write(handle_.get(), input.c_str(), &value.raw()));
  }

 private:
  std::unique_ptr<sprat_state, void (*)(sprat_state*)> handle_{nullptr, sprat_state_destroy};
  std::shared_ptr<const Summary> summary_;
};

}  // namespace v1
}  // namespace sprat
