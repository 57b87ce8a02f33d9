// Sizes that may be unknown until a run: polynomials over symbols.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/core/extents.hpp"

namespace sprat {

struct Expression;

// An integer, or an expression in symbols, each of which stands for a size (so is at least 0).
// Arithmetic on plain integers allocates nothing. Overflow throws.
// An expression that grows too large is forgotten: new symbols stand for it.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)

  // A new symbol, equal only to its copies. The name is for people.
  static Dim symbol(std::string name = "?");

  bool is_known() const { return !expression_; }
  // Throws unless known.
  int64_t value() const;
  bool is_symbol() const;
  // Each symbol that occurs, once.
  std::vector<Dim> symbols() const;
  int64_t evaluate(const std::function<int64_t(const Dim& symbol)>& value_of) const;

  // True only if the two are equal whatever the symbols stand for. False proves nothing.
  friend bool operator==(const Dim& a, const Dim& b);

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Whether a <= b, if that is the same whatever the symbols stand for.
  friend std::optional<bool> at_most(const Dim& a, const Dim& b);

  friend std::string to_string(const Dim& dim);

 private:
  friend struct Expression;

  int64_t constant_;
  std::shared_ptr<const Expression> expression_;
};

Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
// The size to which `a` and `b` broadcast. Throws if they provably do not.
Dim broadcast(const Dim& a, const Dim& b);

// False only if the two provably differ. Shape rules check with this, and are run again on concrete sizes.
bool may_equal(const Dim& a, const Dim& b);
bool may_broadcast(const Dim& a, const Dim& b);

struct Shape : absl::InlinedVector<Dim, 5> {
  using InlinedVector::InlinedVector;
  explicit Shape(const Extents& extents) : InlinedVector(extents.begin(), extents.end()) {}

  int rank() const { return static_cast<int>(size()); }
  Dim count() const;
  bool is_known() const;
  // Throws unless known.
  Extents extents() const;
};

Shape broadcast(const Shape& a, const Shape& b);

std::string to_string(const Shape& shape);  // "[batch, 3, 224, 224]"

}  // namespace sprat

template <>
struct std::formatter<sprat::Dim> : sprat::FormatByToString {};
template <>
struct std::formatter<sprat::Shape> : sprat::FormatByToString {};
