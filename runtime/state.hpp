// Outputs that are fed back to inputs from run to run, with no copy.
#pragma once

#include <absl/functional/function_ref.h>

#include "runtime/model.hpp"

namespace sprat {

// By name.
struct Feedback {
  std::string input;
  std::string output;
};

// An output that is `Concat(input, ...)` grows in place, if the CPU computes it. Any other takes its input's place.
// Only one thread uses a state at a time.
class State {
 public:
  // `capacity` is how far a value can grow along its axis before it must move.
  State(Model model, std::span<const Feedback> pairs, int64_t capacity);

  // The model's, without the inputs and outputs that are paired.
  const Summary& summary() const { return summary_; }

  // As Model::run, for this summary. If it throws, the state is as it was. That includes what is thrown by `deliver`,
  // which it calls once the outputs are there.
  void run(
      Tensors inputs, std::span<Tensor> outputs, std::vector<StepTime>* profile = nullptr, const Stop& stop = {},
      absl::FunctionRef<void()> deliver = [] {});

  // Every value is as before the first run.
  void reset();
  // What the next run will feed to a paired input.
  Tensor read(std::string_view input) const;
  // `value` lies in the CPU's memory, and must not change afterwards.
  void write(std::string_view input, const Tensor& value);

 private:
  struct Slot {
    size_t input = 0;  // Among the model's.
    size_t output = 0;
    int axis = -1;         // Along which a Concat extends it, if one does.
    Room* room = nullptr;  // Null unless it grows in place.
    Tensor value;          // Null before the first run.

    bool is_in_room() const { return room != nullptr && value && value.bytes() == room->memory.get(); }
  };

  void find_rooms();
  size_t slot_named(std::string_view input) const;
  // `given` is empty, or has a tensor for each of the summary's inputs.
  Tensor first_value(const Slot& slot, Tensors given) const;
  Tensor move_into(Room& room, const Tensor& value) const;

  Model model_;
  int64_t capacity_;
  Summary summary_;
  std::vector<Slot> slots_;
  std::vector<Rooms> rooms_;  // By stage.
  // Where the summary's inputs and outputs are among the model's.
  std::vector<size_t> other_inputs_;
  std::vector<size_t> other_outputs_;
  // The model's, during a run.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace sprat
