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
// Unless it moves, reshapes or sets `any_element`, it takes only plain elements. None takes a container.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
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
    requires(!std::same_as<T, Op>) && requires(const T& op, Facts inputs) { op.infer(inputs); }
  Op(T attributes) : self_(new Model<T>(std::move(attributes))) {}  // NOLINT(google-explicit-constructor)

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

// Each is a constant.
std::vector<Fact> facts_of(Tensors tensors);

// Infers, allocates and computes the output with the reference.
Tensor evaluate(const Op& op, Tensors inputs);

// The rest is the type erasure.

struct Op::Concept {
  // What all operators of one type share. Its address identifies the type.
  struct Traits {
    bool reshapes = false;
    bool only_moves = false;
    bool any_element = false;
    InputSet shaping;
    InputSet measured;
  };

  explicit Concept(const Traits& traits) : traits(&traits) {}
  virtual ~Concept() = default;

  virtual std::string_view name() const = 0;
  virtual std::optional<Fact> infer(Facts inputs) const = 0;
  virtual void reference(Tensors inputs, const Tensor& output) const = 0;
  virtual Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const = 0;
  // `other` is of the same type.
  virtual bool equals(const Concept& other) const = 0;

  // The reference of every operator that moves or reshapes.
  void copy_elements(Tensors inputs, const Tensor& output) const;

  const Traits* traits;
};

template <class T>
struct Op::Model final : Concept {
  static constexpr Traits traits_of_type = [] {
    Traits found{.only_moves = requires { &T::moves; }};
    if constexpr (requires { T::reshapes; }) found.reshapes = T::reshapes;
    if constexpr (requires { T::any_element; }) found.any_element = T::any_element;
    if constexpr (requires { T::shaping; }) found.shaping = T::shaping;
    if constexpr (requires { T::measured; }) found.measured = T::measured;
    return found;
  }();

  explicit Model(T attributes) : Concept(traits_of_type), attributes(std::move(attributes)) {}

  std::string_view name() const override {
    if constexpr (requires { attributes.name(); }) {
      return attributes.name();
    } else {
      return T::name;
    }
  }

  std::optional<Fact> infer(Facts inputs) const override { return attributes.infer(inputs); }

  void reference(Tensors inputs, const Tensor& output) const override {
    if constexpr (traits_of_type.reshapes || traits_of_type.only_moves) {
      copy_elements(inputs, output);
    } else {
      attributes.reference(inputs, output);
    }
  }

  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const override {
    if constexpr (traits_of_type.only_moves) {
      return attributes.moves(inputs, from, to);
    } else {
      return {};
    }
  }

  bool equals(const Concept& other) const override { return attributes == static_cast<const Model&>(other).attributes; }

  T attributes;
};

template <class T>
const T* Op::as() const {
  return self_->traits == &Model<T>::traits_of_type ? &static_cast<const Model<T>&>(*self_).attributes : nullptr;
}

}  // namespace sprat
