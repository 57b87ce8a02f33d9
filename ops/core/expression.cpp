// Keeps expressions in canonical form, with their bounds.
#include "ops/core/expression.hpp"

#include <algorithm>
#include <limits>

namespace sprat {
namespace {

using Kind = Expression::Kind;

std::strong_ordering compare_lists(std::span<const Dim> a, std::span<const Dim> b) {
  if (a.size() != b.size()) return a.size() <=> b.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), compare);
}

std::strong_ordering compare_terms(const Term& a, const Term& b) {
  const std::strong_ordering order = compare_lists(a.factors, b.factors);
  return order != 0 ? order : a.coefficient <=> b.coefficient;
}

size_t weight_of(std::span<const Dim> dims) {
  size_t weight = 1;
  for (const Dim& dim : dims) weight += dim.is_known() ? 1 : Expression::of(dim)->weight;
  return weight;
}

// Values beyond int64 need no cover, since computing one throws.
Bounds narrowed(Bounds bounds) {
  using Limits = std::numeric_limits<int64_t>;
  return {std::clamp<__int128>(bounds.low, Limits::min(), Limits::max()),
          std::clamp<__int128>(bounds.high, Limits::min(), Limits::max())};
}

Bounds product_bounds(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return narrowed({low, high});
}

Bounds quotient_bounds(Bounds a, Bounds b) {
  if (b.low < 0 || b.high <= 0) return {std::min(a.low, -a.high), std::max(a.high, -a.low)};
  const auto least_divisor = static_cast<int64_t>(std::max<__int128>(b.low, 1));
  const auto greatest_divisor = static_cast<int64_t>(b.high);
  return {floor_quotient(static_cast<int64_t>(a.low), a.low < 0 ? least_divisor : greatest_divisor),
          floor_quotient(static_cast<int64_t>(a.high), a.high < 0 ? greatest_divisor : least_divisor)};
}

Bounds function_bounds(Kind kind, std::span<const Dim> arguments) {
  Bounds bounds = bounds_of(arguments[0]);
  if (kind == Kind::floor_div) return quotient_bounds(bounds, bounds_of(arguments[1]));
  for (const Dim& argument : arguments.subspan(1)) {
    const Bounds other = bounds_of(argument);
    bounds.low = kind == Kind::max ? std::max(bounds.low, other.low) : std::min(bounds.low, other.low);
    bounds.high = kind == Kind::min ? std::min(bounds.high, other.high) : std::max(bounds.high, other.high);
  }
  return bounds;
}

}  // namespace

Dim Expression::into_dim(Expression expression) {
  if (expression.weight > max_weight) return unknown(expression.bounds.low < 0);
  expression.bounds = narrowed(expression.bounds);
  Dim dim;
  dim.expression_ = std::make_shared<const Expression>(std::move(expression));
  return dim;
}

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorCode::too_large, "the size {} + {} overflows 64 bits", a, b);
  return sum;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(ErrorCode::too_large, "the size {} * {} overflows 64 bits", a, b);
  return product;
}

int64_t floor_quotient(int64_t a, int64_t b) {
  require(b != 0, "the size {} is divided by zero", a);
  if (b == -1) return checked_product(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::strong_ordering compare(const Dim& a, const Dim& b) {
  const Expression* x = Expression::of(a);
  const Expression* y = Expression::of(b);
  if (!x && !y) return a.value() <=> b.value();
  if (!x || !y || x == y) return a.is_known() <=> b.is_known();
  if (x->kind != y->kind) return x->kind <=> y->kind;
  if (x->kind == Kind::symbol) return x->serial <=> y->serial;
  if (x->kind != Kind::polynomial) return compare_lists(x->arguments, y->arguments);
  return std::lexicographical_compare_three_way(x->terms.begin(), x->terms.end(), y->terms.begin(), y->terms.end(),
                                                compare_terms);
}

Terms terms_of(const Dim& dim) {
  const Expression* expression = Expression::of(dim);
  if (!expression) return dim.value() == 0 ? Terms{} : Terms{{dim.value(), {}}};
  return expression->kind == Kind::polynomial ? expression->terms : Terms{{1, {dim}}};
}

Terms collected(Terms terms) {
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return compare_terms(a, b) > 0; });
  Terms sums;
  for (Term& term : terms) {
    if (!sums.empty() && sums.back().factors == term.factors) {
      sums.back().coefficient = checked_sum(sums.back().coefficient, term.coefficient);
    } else {
      sums.push_back(std::move(term));
    }
  }
  std::erase_if(sums, [](const Term& term) { return term.coefficient == 0; });
  return sums;
}

Dim sum_of(Terms terms) {
  Expression sum{.terms = collected(std::move(terms))};
  if (sum.terms.empty()) return 0;
  const Term& highest = sum.terms.front();
  if (highest.factors.empty()) return highest.coefficient;
  if (sum.terms.size() == 1 && highest.coefficient == 1 && highest.factors.size() == 1) return highest.factors[0];
  sum.bounds = bounds_of(sum.terms);
  for (const Term& term : sum.terms) sum.weight += weight_of(term.factors);
  return Expression::into_dim(std::move(sum));
}

Dim function_of(Kind kind, std::vector<Dim> arguments) {
  Expression function{.kind = kind, .bounds = function_bounds(kind, arguments), .weight = weight_of(arguments)};
  if (function.bounds.low == function.bounds.high) return static_cast<int64_t>(function.bounds.low);
  function.arguments = std::move(arguments);
  return Expression::into_dim(std::move(function));
}

std::span<const Dim> arguments_of(Kind kind, const Dim& dim) {
  const Expression* expression = Expression::of(dim);
  return expression && expression->kind == kind ? expression->arguments : std::span<const Dim>();
}

// A symbol is never negative, but the difference of two can be any integer.
Dim unknown(bool may_be_negative) { return may_be_negative ? Dim::symbol() - Dim::symbol() : Dim::symbol(); }

Bounds bounds_of(const Dim& dim) {
  return dim.is_known() ? Bounds{dim.value(), dim.value()} : Expression::of(dim)->bounds;
}

Bounds bounds_of(const Terms& terms) {
  Bounds sum;
  for (const Term& term : terms) {
    Bounds product{term.coefficient, term.coefficient};
    for (const Dim& factor : term.factors) product = product_bounds(product, bounds_of(factor));
    sum.low += product.low;
    sum.high += product.high;
  }
  return sum;
}

}  // namespace sprat
