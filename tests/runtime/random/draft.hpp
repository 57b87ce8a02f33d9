// A script while it is being written. The oracle runs each call as it is added, and a call that does not fit in some
// run throws. So a script is valid for its own inputs, and its writer needs no shape rules.
#pragma once

#include "tests/runtime/random/oracle.hpp"

namespace sprat::test {

class Draft;

struct Wire {
  Draft* draft = nullptr;
  int id = omitted;

  const Tensor& in_run(int run) const;
  Element element() const { return in_run(0).element(); }
  int rank() const { return in_run(0).rank(); }
  ByRun<int64_t> sizes(int64_t axis) const;
  // Whether it has one size in all runs, which the file may not say.
  bool is_fixed(int64_t axis) const;
  // Throws unless it is fixed.
  int64_t size(int64_t axis) const;
  bool is_finite() const;
};

using Wires = std::vector<Wire>;
using RunSizes = std::vector<ByRun<int64_t>>;  // For each axis.

Attribute listed(const Extents& list);
RunSizes sizes_of(Wire x);

// Operands of `+` and `*` go in either order, and a number takes the other's type.
Wire operator+(Wire a, Wire b);
Wire operator-(Wire a, Wire b);
Wire operator*(Wire a, Wire b);
Wire operator/(Wire a, Wire b);
Wire operator+(Wire x, double number);
Wire operator*(Wire x, double number);
Wire operator/(Wire x, double number);

class Draft : public Random {
 public:
  // What sets one graph apart as a whole.
  struct Style {
    bool is_coarse = false;  // Its numbers are multiples of a quarter, so that much of its arithmetic is exact.
    bool is_wild = false;    // Its inputs hold NaN and infinities.
    bool is_large = false;   // Enough for the algorithms that only pay from some size on.
    double mishaps = 0;      // How often a pattern is narrowly missed.
  };

  Draft(uint64_t seed, const Style& style);

  const Style& style() const { return style_; }
  const Script& script() const { return script_; }
  // Outputs are what nothing else reads, and a few other values.
  Script finish() &&;

  // Calls. As a mishap, a result or its shape is also an output, or it is offered to later layers.

  Wires call_for(int outputs, std::string name, const Wires& inputs, Attributes attributes = {},
                 std::vector<Body> bodies = {});
  Wire call(std::string name, const Wires& inputs, Attributes attributes = {});
  Wire cast(Wire x, Element to);
  Wire slice(Wire x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  Wire transpose(Wire x, const Extents& axes);
  // A list of one size: a constant, or read off `x` in one of the ways that exporters have.
  Wire size_of(Wire x, int64_t axis);
  Wire reshape(Wire x, const Wires& sizes);

  // Operands. As a mishap, a constant is an input instead.

  Wire constant(const Tensor& tensor);
  Wire list(const Extents& integers);
  Wire integer(int64_t value);
  Wire number(Wire like, double value);
  Wire numbers(Wire like, const Extents& extents, double low = -1, double high = 1);
  // For sums of so many terms. They may be shared with an earlier layer.
  Wire weights(Wire like, const Extents& extents, int64_t terms);
  // It broadcasts to `x`, mostly along one axis.
  Wire operand_for(Wire x, double low = -1, double high = 1);
  Wire input(const RunSizes& sizes, Element element, double low = -2, double high = 2);
  Wire input(const ByRun<Tensor>& runs);
  // An input that broadcasts to `x`, with sizes that may be 1 in only some runs.
  Wire input_for(Wire x, Element element);

  // Choices

  bool mishap() { return chance(style_.mishaps); }
  double nearly(double number) { return mishap() ? number * 1.02 : number; }
  int axis_of(Wire x) { return static_cast<int>(between(0, std::max(x.rank(), 1) - 1)); }
  // The same axis, which may count from the end.
  int64_t spelled(Wire x, int64_t axis) { return chance(0.3) ? axis - x.rank() : axis; }
  // The results of earlier layers.
  Wires offered() const { return offered_; }
  Wire any();
  // One of the same type and shape, which may be `x`.
  Wire any_like(Wire x);

  void offer(Wire x) { offered_.push_back(x); }
  void output(Wire x);
  // Undoes what `write` did if it throws, or if its result is too large in size or value to go on with.
  std::optional<Wire> attempt(const std::function<Wire()>& write);
  // `write` gets the body's inputs, which start as `arguments`, and returns its outputs.
  Body body(const Wires& arguments, const std::function<Wires(const Wires& inputs)>& write);

 private:
  Wire add(const ByRun<Tensor>& runs);
  Tensor draw(const Extents& extents, double low, double high, Element element);

  Style style_;
  Script script_;
  Oracle oracle_;
  Wires offered_;
  Wires shared_weights_;
  int depth_ = 0;
};

}  // namespace sprat::test
