// The canonical form behind a Dim that is not known. Only dim.cpp needs it.
#pragma once

#include <compare>
#include <span>
#include <string>
#include <vector>

#include "ops/core/dim.hpp"

namespace sprat {

// An integer times a product of atoms, which are sorted.
struct Term {
  int64_t coefficient = 0;
  absl::InlinedVector<Dim, 3> factors;
};
using Terms = std::vector<Term>;

// A range, with both ends included. It is wide enough to add int64 values in.
struct Bounds {
  __int128 low = 0;
  __int128 high = 0;
};

// A polynomial over atoms, or an atom: a symbol, or a function that the algebra cannot see through.
struct Expression {
  enum class Kind : uint8_t { polynomial, symbol, floor_div, min, max, broadcast };

  // Limits `weight`, and with it the time that one operation takes and the depth to which it recurses.
  static constexpr size_t max_weight = 256;

  Kind kind = Kind::polynomial;
  Terms terms;                 // Of a polynomial: the highest first, none of them zero.
  std::vector<Dim> arguments;  // Of a function.
  uint64_t serial = 0;         // Of a symbol.
  std::string name;            // Of a symbol.
  Bounds bounds;
  size_t weight = 1;  // The number of nodes, written out as a tree.

  // Null if `dim` is known.
  static const Expression* of(const Dim& dim) { return dim.expression_.get(); }
  static Dim into_dim(Expression expression);
};

int64_t checked_sum(int64_t a, int64_t b);
int64_t checked_product(int64_t a, int64_t b);
int64_t floor_quotient(int64_t a, int64_t b);

// An arbitrary but fixed order, in which only dims of the same form are equal.
std::strong_ordering compare(const Dim& a, const Dim& b);
inline bool precedes(const Dim& a, const Dim& b) { return compare(a, b) < 0; }

// Any dim as a polynomial. Zero has no terms.
Terms terms_of(const Dim& dim);
// Sorts the terms, highest first, and adds up like ones.
Terms collected(Terms terms);
Dim sum_of(Terms terms);
Dim function_of(Expression::Kind kind, std::vector<Dim> arguments);
// Empty unless `dim` is this function.
std::span<const Dim> arguments_of(Expression::Kind kind, const Dim& dim);
// Stands for a value of which nothing more is known.
Dim unknown(bool may_be_negative);

Bounds bounds_of(const Dim& dim);
Bounds bounds_of(const Terms& terms);

}  // namespace sprat
