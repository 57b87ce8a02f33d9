// What formulas are written against, so that they need to know no graph.
#pragma once

#include <span>
#include <vector>

#include "ops/core/procedure.hpp"

namespace sprat {

class Emitter;

// A handle to a tensor that an emitter will compute. An omitted optional input is a null Value.
class Value {
 public:
  Value() = default;
  Value(Emitter& emitter, int id) : emitter_(&emitter), id_(id) {}

  explicit operator bool() const { return emitter_ != nullptr; }
  Emitter& emitter() const { return *emitter_; }
  int id() const { return id_; }

  const Fact& fact() const;
  Element element() const { return fact().element; }
  const Shape& shape() const { return fact().shape; }
  int rank() const { return fact().rank(); }

  bool operator==(const Value&) const = default;

 private:
  Emitter* emitter_ = nullptr;
  int id_ = -1;
};

using Values = std::vector<Value>;

class Emitter {
 public:
  virtual ~Emitter() = default;

  virtual Value emit(Op op, Values inputs) = 0;
  virtual Values emit(Procedure procedure, Values inputs) = 0;
  virtual Value constant(Tensor tensor) = 0;
  // An int64 vector that holds these sizes.
  virtual Value sizes(const Shape& sizes) = 0;
  // Stays valid as more is emitted.
  virtual const Fact& fact(Value value) const = 0;
};

inline const Fact& Value::fact() const { return emitter_->fact(*this); }

// Emits to where the first input came from.
inline Value emit(Op op, Values inputs) {
  Emitter& emitter = inputs.front().emitter();
  return emitter.emit(std::move(op), std::move(inputs));
}

// A constant scalar of the same element type as `like`.
inline Value scalar_like(Value like, double number) {
  return like.emitter().constant(Tensor::scalar(like.element(), number));
}

}  // namespace sprat
