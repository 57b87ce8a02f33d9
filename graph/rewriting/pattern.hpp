// Patterns that read like the formulas they match.
//
//   Any x;
//   const Pattern swish = x * apply(Function::sigmoid, x);
//
// A pattern that occurs twice matches one value both times. Operands that commute match in either order. A match is
// refused if something else reads a value inside it, unless that part is marked `shared`.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "graph/graph.hpp"
#include "ops/pointwise/pointwise.hpp"

namespace sprat::passes {

class Pattern {
 public:
  // `producer` is null unless an operator computes the value.
  using Test = std::function<bool(Value value, const Node* producer)>;

  struct Term {
    enum class Kind : uint8_t {
      leaf,    // Any value that passes the test.
      node,    // One whose producer passes it too. `parts` match the producer's first inputs.
      choice,  // What one of `parts` matches; they are tried in order.
    };

    Kind kind = Kind::leaf;
    Test test;
    std::vector<Pattern> parts;
    bool commutes = false;
    bool shared = false;
  };

  explicit Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}
  // A constant of one element that is this number, as a file would round it.
  Pattern(double number);  // NOLINT(google-explicit-constructor)

  const Term* term() const { return term_.get(); }

 private:
  std::shared_ptr<const Term> term_;
};

// clang-format off
struct Any : Pattern { Any(); };
struct Floats : Pattern { Floats(); };      // Any float32 value.
struct Constant : Pattern { Constant(); };  // A float32 constant.
struct Scalar : Pattern { Scalar(); };      // A constant of one element.
// clang-format on

// A value whose every element is exactly this number.
Pattern all(double number);

Pattern node_if(bool (*test)(const Node& node), std::vector<Pattern> inputs);

template <class T, class... Inputs>
Pattern node(const Inputs&... inputs) {
  return node_if([](const Node& node) { return node.as<T>() != nullptr; }, {inputs...});
}

// Reshape, Squeeze or Unsqueeze.
Pattern reshaped(const Pattern& x);

Pattern apply(Function function, const Pattern& x);
Pattern apply(Function function, const Pattern& a, const Pattern& b);
Pattern where(const Pattern& condition, const Pattern& a, const Pattern& b);
Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
Pattern operator|(const Pattern& a, const Pattern& b);

// The node pattern, but others may read its value: it is free to compute, or the rule does not compute it again.
Pattern shared(const Pattern& node);

// The values that the parts of a pattern have matched.
class Match {
 public:
  using Rewrite = std::function<Value(const Match& match)>;

  // Offers `rewrite` each way in which `pattern` matches `root`, until it returns a value.
  // If there is a reason why a match came to nothing, `reason` gets it.
  static Value find(const Pattern& pattern, Value root, const Rewrite& rewrite, std::string_view& reason);

  // Declines, and says why.
  Value refuse(std::string_view reason) const {
    reason_ = reason;
    return {};
  }

  // Null if the part lies in a choice that was not taken.
  Value operator[](const Pattern& part) const;
  const Node& node(const Pattern& part) const;
  template <class T>
  const T& as(const Pattern& part) const {
    return *node(part).as<T>();
  }
  double number(const Scalar& part) const { return *(*this)[part].fact().scalar(); }

  Value root() const { return root_; }
  const Node& root_node() const;

 private:
  struct Binding {
    const Pattern::Term* term;
    Value value;
  };
  // What is left to match: a list on the stack, so that going back costs nothing.
  struct Goal {
    Binding binding;
    const Goal* next;
  };

  Match(Value root, const Rewrite& rewrite, std::string_view& reason)
      : root_(root), rewrite_(rewrite), reason_(reason) {}

  Value bound_to(const Pattern::Term* term) const;
  Value solve(const Goal* goal);
  Value solve_parts(const Goal& goal, const Node* producer);
  Value solve_inputs(const Pattern::Term& term, std::span<const Value> inputs, const Goal* next);
  Value conclude() const;
  bool is_self_contained() const;

  Value root_;
  const Rewrite& rewrite_;
  std::string_view& reason_;
  absl::InlinedVector<Binding, 32> bindings_;
};

}  // namespace sprat::passes
