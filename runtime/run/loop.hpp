// The trips of a Loop in one run: what each hands to the next, and what they leave.
#pragma once

#include "graph/graph.hpp"
#include "ops/core/budget.hpp"

namespace sprat {

class Trips {
 public:
  // Takes over the node's inputs, of which the first two lie in the CPU's memory.
  Trips(const Loop& loop, std::span<Tensor> inputs);

  // Whether there is another trip. If so, run the body from `arguments` to `results`, and call `end`.
  bool begin();
  Tensors arguments() const { return arguments_; }
  std::span<Tensor> results() { return results_; }
  // Whether `end` reads that result, so that it must lie in the CPU's memory.
  bool reads(size_t result) const;
  void end();

  void deliver(std::span<Tensor> outputs);

 private:
  // One scanned value of all trips so far.
  class Stack {
   public:
    // `most` bounds how many there will be.
    void push(const Tensor& item, int64_t most);
    Tensor finish(int64_t axis);

   private:
    Element element_ = Element::f32;
    Extents extents_;  // Of an item.
    int64_t count_ = 0;
    int64_t capacity_ = 0;
    std::shared_ptr<std::byte> memory_;
    std::vector<std::string> strings_;
    Budget::Claim strings_claim_;
  };

  void deliver_empty_stacks(std::span<Tensor> outputs) const;

  const Loop& loop_;
  int64_t most_ = 0;
  int64_t made_ = 0;
  bool goes_on_ = true;
  std::span<Tensor> arguments_;
  std::vector<Tensor> results_;
  std::vector<std::vector<Tensor>> items_;  // By carried value: of a sequence that is appended to.
  Budget::Claim items_claim_;               // On the lists, which grow even if their items share memory.
  std::vector<Stack> stacks_;
};

}  // namespace sprat
