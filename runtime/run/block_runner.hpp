// Runs one block for one caller. It keeps the block's latest bindings, and settles which way each step takes.
#pragma once

#include <list>

#include "runtime/bind/binding.hpp"
#include "runtime/run/profile.hpp"

namespace sprat {

class BlockRunner {
 public:
  BlockRunner(const Block& block, Queue& queue, bool tunes) : block_(block), queue_(queue), tunes_(tunes) {}

  // The binding for the next `run`, which says what outputs that needs. At least `kept` of the latest are kept.
  const Binding& bind(Tensors inputs, const Rooms& rooms, size_t kept);
  void run(Tensors inputs, Tensors outputs, Profile* profile);

 private:
  struct Bound {
    std::unique_ptr<Binding> binding;
    std::unique_ptr<Executable> executable;  // Must not outlive the binding.
    bool is_settled = false;
  };

  // Those that a compiled file has for these sizes, if any.
  Picks saved_picks(Tensors inputs) const;
  // Where the device refuses a task, its step takes the next way. `seconds`, unless null, gets each task's time.
  void run(Bound& bound, Tensors inputs, Tensors outputs, std::vector<double>* seconds);
  void settle(Bound& bound, Tensors inputs, Tensors outputs);

  const Block& block_;
  Queue& queue_;
  bool tunes_;
  std::list<Bound> recent_;  // The latest last.
};

}  // namespace sprat
