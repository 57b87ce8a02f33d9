// An operator in its canonical form, with its type erased.
//
// An operator is a struct of attributes with these members:
//
//   name                        A constant, or a function of the attributes.
//   Fact infer(Facts)           The shape rule. It checks the inputs, and serves symbolic and concrete sizes alike.
//                               It may return std::optional<Fact>, empty if the rank depends on the run.
//   operator==
//
// and one of these, which gives its meaning:
//
//   reference(Tensors, out)     Plain, exact code: the constant folder and the oracle of every kernel test.
//   moves(Facts, from, to)      It only copies elements: the strided copies that fill its output.
//   reshapes = true             Its output is its first input under other extents.
//
// `shaping` marks the inputs whose contents the shape rule reads, and `measured` those of which only sizes are read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "ops/core/fact.hpp"

namespace sprat {

using Tensors = std::span<const Tensor>;

// A set of an operator's inputs: bit i stands for input i, and the last bit for all later ones too.
struct InputSet {
  uint32_t bits = 0;

  static constexpr InputSet from(int first) { return {~0U << first}; }
  constexpr bool contains(size_t input) const { return ((bits >> std::min<size_t>(input, 31)) & 1) != 0; }
};

// Copies part of one input to part of the output. `from` and `to` have equal extents.
struct Move {
  int input = 0;
  Strided from;
  Strided to;
};
using Moves = std::vector<Move>;

class Op {
 public:
  template <class T>
    requires requires(const T& op, Facts inputs) { op.infer(inputs); }
  Op(T attributes);  // NOLINT(google-explicit-constructor)

  std::string_view name() const;
  // Empty if the output's rank is not known from these facts. Concrete facts always give a concrete one.
  std::optional<Fact> infer(Facts inputs) const;
  // `output` is allocated already. Works for every operator, whichever way it gives its meaning.
  void reference(Tensors inputs, const Tensor& output) const;

  bool reshapes() const;
  bool only_moves() const;
  // The facts are concrete; `from` and `to` say where the inputs and the output lie.
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;

  InputSet shaping() const;
  InputSet measured() const;

  // The attributes, or null if this is another operator.
  template <class T>
  const T* as() const;

  friend bool operator==(const Op& a, const Op& b);

 private:
  struct Concept;
  template <class T>
  struct Model;

  std::shared_ptr<const Concept> self_;
};

// Infers, allocates and computes the output with the reference.
Tensor evaluate(const Op& op, Tensors inputs);

}  // namespace sprat
