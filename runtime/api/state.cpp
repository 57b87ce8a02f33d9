// The C API's states.
#include "runtime/state.hpp"

#include <sprat/state.h>

#include "runtime/api/boundary.hpp"
#include "runtime/api/model.hpp"
#include "runtime/api/profile.hpp"
#include "runtime/api/service.hpp"
#include "runtime/api/tensor.hpp"

using namespace sprat;
using namespace sprat::api;

struct sprat_state {
  sprat_state(const Model& model, std::span<const Feedback> pairs, int64_t capacity)
      : state(model, pairs, capacity), ports(state.summary(), "a run with this state") {}

  // Handing out the results may fail too, and must then leave the state as it was.
  void run(const sprat_input* inputs, size_t input_count, std::vector<StepTime>* profile, const Stop& stop,
           absl::FunctionRef<void(Few<Tensor>& outputs)> deliver) {
    Few<Tensor> outputs(ports.summary().output_count);
    state.run(ports.borrow(array(inputs, input_count, "inputs")), outputs, profile, stop, [&] { deliver(outputs); });
  }

  State state;
  Ports ports;
};

sprat_error* sprat_state_create(const sprat_model* model, const sprat_feedback* pairs, size_t pair_count,
                                int64_t capacity, sprat_state** state) {
  return guarded([&] {
    sprat_state*& result = cleared(state, "state");
    std::vector<Feedback> names;
    for (const auto& [input, output] : array(pairs, pair_count, "pairs")) {
      names.push_back({non_null(input, "pairs[].input"), non_null(output, "pairs[].output")});
    }
    result = new sprat_state(non_null(model, "model")->model, names, capacity);
  });
}

void sprat_state_destroy(sprat_state* state) { delete state; }

const sprat_summary* sprat_state_summary(const sprat_state* state) { return state ? &state->ports.summary() : nullptr; }

sprat_error* sprat_state_run(sprat_state* state, const sprat_input* inputs, size_t input_count, sprat_tensor** outputs,
                             size_t output_count) {
  return sprat_state_run_with(state, nullptr, inputs, input_count, outputs, output_count);
}

sprat_error* sprat_state_run_with(sprat_state* state, const sprat_run_options* options, const sprat_input* inputs,
                                  size_t input_count, sprat_tensor** outputs, size_t output_count) {
  return guarded([&] {
    const std::span handles = array(outputs, output_count, "outputs");
    std::ranges::fill(handles, nullptr);
    non_null(state, "state")->ports.check_output_count(output_count);
    state->run(inputs, input_count, nullptr, read_stop(options), [&](auto& results) { hand_out(results, handles); });
  });
}

sprat_error* sprat_state_profile(sprat_state* state, const sprat_input* inputs, size_t input_count,
                                 const sprat_profile** profile) {
  return guarded([&] {
    const sprat_profile*& result = cleared(profile, "profile");
    std::vector<StepTime> times;
    const auto deliver = [&](auto& /*outputs*/) { result = hand_out(std::move(times)); };
    non_null(state, "state")->run(inputs, input_count, &times, {}, deliver);
  });
}

void sprat_state_reset(sprat_state* state) {
  if (state) state->state.reset();
}

sprat_error* sprat_state_read(const sprat_state* state, const char* input, sprat_tensor** value) {
  return guarded([&] {
    const std::span handles(&cleared(value, "value"), 1);
    Few<Tensor> values{non_null(state, "state")->state.read(non_null(input, "input"))};
    hand_out(values, handles);
  });
}

sprat_error* sprat_state_write(sprat_state* state, const char* input, const sprat_view* value) {
  return guarded(
      [&] { non_null(state, "state")->state.write(non_null(input, "input"), borrow(*non_null(value, "value"))); });
}
