// Arithmetic on dims, and the rules that simplify it.
#include "ops/core/dim.hpp"

#include <algorithm>
#include <atomic>
#include <limits>
#include <numeric>

#include "ops/core/expression.hpp"

namespace sprat {
namespace {

using Kind = Expression::Kind;

// Nested divisions merge up to this divisor, which keeps their numerators far from overflow.
constexpr int64_t max_merged_divisor = 1 << 24;

// a + scale * b, with like terms not yet collected.
Terms joined(Terms a, const Terms& b, int64_t scale) {
  for (const Term& term : b) a.push_back({checked_product(term.coefficient, scale), term.factors});
  return a;
}

// Removes the constant term, and returns it.
int64_t take_constant(Terms& terms) {
  if (terms.empty() || !terms.back().factors.empty()) return 0;
  const int64_t constant = terms.back().coefficient;
  terms.pop_back();
  return constant;
}

// Divides the coefficients by the greatest divisor that they share with `number`, and returns it.
int64_t take_common_factor(Terms& terms, int64_t number) {
  for (const Term& term : terms) number = std::gcd(number, term.coefficient % number);
  for (Term& term : terms) term.coefficient /= number;
  return number;
}

// Long division. Empty if it leaves a remainder.
std::optional<Dim> exact_quotient(Dim rest, const Dim& divisor) {
  const Term lead = terms_of(divisor).front();
  Terms quotient;
  while (rest != 0) {
    const Term highest = terms_of(rest).front();
    Term next{floor_quotient(highest.coefficient, lead.coefficient), {}};
    std::ranges::set_difference(highest.factors, lead.factors, std::back_inserter(next.factors), precedes);
    const bool divides = checked_product(next.coefficient, lead.coefficient) == highest.coefficient &&
                         next.factors.size() + lead.factors.size() == highest.factors.size();
    if (!divides || quotient.size() == Expression::max_weight) return std::nullopt;
    quotient.push_back(next);
    rest = rest - sum_of({next}) * divisor;
  }
  return sum_of(std::move(quotient));
}

// The division of terms whose coefficients are all between 0 and `divisor`.
Dim divide_remainder(Terms terms, int64_t divisor) {
  const int64_t constant = take_constant(terms);
  if (terms.empty()) return 0;
  const int64_t common = take_common_factor(terms, divisor);
  divisor /= common;
  const Dim numerator = sum_of(terms) + constant / common;
  for (const Term& term : terms) {
    const std::span<const Dim> inner = arguments_of(Kind::floor_div, term.factors[0]);
    if (term.coefficient != 1 || term.factors.size() != 1 || inner.empty() || !inner[1].is_known()) continue;
    if (inner[1].value() > max_merged_divisor / divisor) continue;
    // (x + y / c) / d = (x * c + y) / (c * d)
    return floor_div((numerator - term.factors[0]) * inner[1] + inner[0], inner[1] * divisor);
  }
  return function_of(Kind::floor_div, {numerator, divisor});
}

// Whole multiples of the divisor leave the division, so that equal quotients get one form.
Dim divide_by_positive(const Dim& a, int64_t divisor) {
  Terms whole = terms_of(a);
  Terms remainder;
  for (Term& term : whole) {
    const int64_t left = term.coefficient % divisor;
    if (left != 0) remainder.push_back({left < 0 ? left + divisor : left, term.factors});
    term.coefficient = floor_quotient(term.coefficient, divisor);
  }
  return sum_of(std::move(whole)) + divide_remainder(std::move(remainder), divisor);
}

// The arguments of `dim` if it is this function, or else `dim` itself.
std::span<const Dim> flattened(Kind kind, const Dim& dim) {
  const std::span<const Dim> arguments = arguments_of(kind, dim);
  return arguments.empty() ? std::span(&dim, 1) : arguments;
}

// A function of a set of arguments. `absorbs(x, y)` says that y makes no difference beside x.
Dim set_function(Kind kind, const Dim& a, const Dim& b, bool (*absorbs)(const Dim&, const Dim&)) {
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  const std::span<const Dim> first = flattened(kind, a);
  std::vector<Dim> kept(first.begin(), first.end());
  for (const Dim& added : flattened(kind, b)) {
    if (std::ranges::any_of(kept, [&](const Dim& old) { return absorbs(old, added); })) continue;
    std::erase_if(kept, [&](const Dim& old) { return absorbs(added, old); });
    kept.insert(std::ranges::lower_bound(kept, added, precedes), added);
  }
  return kept.size() == 1 ? kept[0] : function_of(kind, std::move(kept));
}

bool surely_at_most(const Dim& a, const Dim& b) { return at_most(a, b).value_or(false); }

bool absorbs_in_broadcast(const Dim& x, const Dim& y) {
  if (y == 1 || x == y || (x.is_known() && x != 1)) return true;
  // A table of positions cut to a length, min(x, limit), broadcasts with that length only if it is x.
  const std::span<const Dim> cut = arguments_of(Kind::min, y);
  return cut.size() == 2 && cut[0] == x && surely_at_most(2, cut[1]);
}

void collect_symbols(const Dim& dim, std::vector<Dim>& symbols) {
  if (dim.is_known()) return;
  if (dim.is_symbol() && std::ranges::find(symbols, dim) == symbols.end()) symbols.push_back(dim);
  for (const Dim& argument : Expression::of(dim)->arguments) collect_symbols(argument, symbols);
  for (const Term& term : Expression::of(dim)->terms) {
    for (const Dim& factor : term.factors) collect_symbols(factor, symbols);
  }
}

struct Function {
  const char* name;
  Dim (*apply)(const Dim&, const Dim&);
};

Function function_for(Kind kind) {
  if (kind == Kind::min) return {"min", min};
  if (kind == Kind::max) return {"max", max};
  if (kind == Kind::broadcast) return {"broadcast", broadcast};
  return {"floor_div", floor_div};
}

// Without its sign.
std::string to_string(const Term& term) {
  std::string product = std::to_string(term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
  for (const Dim& factor : term.factors) product += "*" + to_string(factor);
  return product.starts_with("1*") ? product.substr(2) : product;
}

}  // namespace

Dim Dim::symbol(std::string name) {
  static std::atomic<uint64_t> serial;
  const Bounds bounds{0, std::numeric_limits<int64_t>::max()};
  return Expression::into_dim({.kind = Kind::symbol, .serial = ++serial, .name = std::move(name), .bounds = bounds});
}

int64_t Dim::value() const {
  require(is_known(), "the size {} is not known before a run", *this);
  return constant_;
}

bool Dim::is_symbol() const { return expression_ && expression_->kind == Kind::symbol; }

std::vector<Dim> Dim::symbols() const {
  std::vector<Dim> symbols;
  collect_symbols(*this, symbols);
  return symbols;
}

int64_t Dim::evaluate(const std::function<int64_t(const Dim& symbol)>& value_of) const {
  if (is_known()) return constant_;
  if (is_symbol()) return value_of(*this);
  if (const std::span<const Dim> arguments = expression_->arguments; !arguments.empty()) {
    const Function function = function_for(expression_->kind);
    Dim result = arguments[0].evaluate(value_of);
    for (const Dim& argument : arguments.subspan(1)) result = function.apply(result, argument.evaluate(value_of));
    return result.constant_;
  }
  int64_t sum = 0;
  for (const Term& term : expression_->terms) {
    int64_t product = term.coefficient;
    for (const Dim& factor : term.factors) product = checked_product(product, factor.evaluate(value_of));
    sum = checked_sum(sum, product);
  }
  return sum;
}

bool operator==(const Dim& a, const Dim& b) {
  return a.is_known() && b.is_known() ? a.constant_ == b.constant_ : compare(a, b) == 0;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_known() && b.is_known()) return checked_sum(a.constant_, b.constant_);
  return sum_of(joined(terms_of(a), terms_of(b), 1));
}

Dim operator-(const Dim& a, const Dim& b) {
  int64_t difference = 0;
  if (a.is_known() && b.is_known() && !__builtin_sub_overflow(a.constant_, b.constant_, &difference)) return difference;
  return sum_of(joined(terms_of(a), terms_of(b), -1));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_known() && b.is_known()) return checked_product(a.constant_, b.constant_);
  const Terms left = terms_of(a);
  const Terms right = terms_of(b);
  if (left.size() * right.size() > Expression::max_weight) return unknown(bounds_of(a).low < 0 || bounds_of(b).low < 0);
  Terms products;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& product = products.emplace_back(Term{checked_product(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), precedes);
    }
  }
  return sum_of(std::move(products));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_known() && b.is_known()) return floor_quotient(a.value(), b.value());
  require(b != 0, "the size {} is divided by zero", a);
  Terms divisor = terms_of(b);
  if (divisor.front().coefficient < 0) return floor_div(0 - a, 0 - b);
  if (b.is_known()) return divide_by_positive(a, b.value());
  const int64_t scale = take_common_factor(divisor, divisor.front().coefficient);
  const std::optional<Dim> quotient = exact_quotient(a, sum_of(std::move(divisor)));
  return quotient ? floor_div(*quotient, scale) : function_of(Kind::floor_div, {a, b});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  // The first form is the one that window sizes have, so the two can be found equal.
  return surely_at_most(1, b) ? floor_div(a - 1, b) + 1 : 0 - floor_div(0 - a, b);
}

Dim min(const Dim& a, const Dim& b) { return set_function(Kind::min, a, b, surely_at_most); }

Dim max(const Dim& a, const Dim& b) {
  return set_function(Kind::max, a, b, [](const Dim& x, const Dim& y) { return surely_at_most(y, x); });
}

Dim broadcast(const Dim& a, const Dim& b) {
  require(may_broadcast(a, b), "the sizes {} and {} do not broadcast", a, b);
  return set_function(Kind::broadcast, a, b, absorbs_in_broadcast);
}

std::optional<bool> at_most(const Dim& a, const Dim& b) {
  if (a.is_known() && b.is_known()) return a.constant_ <= b.constant_;
  if (bounds_of(a).high <= bounds_of(b).low) return true;
  if (bounds_of(a).low > bounds_of(b).high) return false;
  if (a.is_known() || b.is_known()) return std::nullopt;

  // The constants are kept apart, since slices use ones so extreme that their difference overflows.
  Terms left = terms_of(a);
  Terms right = terms_of(b);
  const __int128 lead = static_cast<__int128>(take_constant(left)) - take_constant(right);
  const Bounds gap = bounds_of(collected(joined(std::move(right), left, -1)));
  if (gap.low >= lead) return true;
  if (gap.high < lead) return false;

  const auto is_below_b = [&](const Dim& argument) { return surely_at_most(argument, b); };
  const auto is_above_a = [&](const Dim& argument) { return surely_at_most(a, argument); };
  if (std::ranges::any_of(arguments_of(Kind::min, a), is_below_b)) return true;
  if (std::ranges::any_of(arguments_of(Kind::max, b), is_above_a)) return true;
  return std::nullopt;
}

bool may_equal(const Dim& a, const Dim& b) {
  return a == b || (at_most(a, b).value_or(true) && at_most(b, a).value_or(true));
}

bool may_broadcast(const Dim& a, const Dim& b) { return may_equal(a, b) || may_equal(a, 1) || may_equal(b, 1); }

std::string to_string(const Dim& dim) {
  if (dim.is_known()) return std::to_string(dim.constant_);
  const Expression& expression = *dim.expression_;
  if (dim.is_symbol()) return expression.name;
  std::string written;
  if (expression.kind != Kind::polynomial) {
    for (const Dim& argument : expression.arguments) written += (written.empty() ? "" : ", ") + to_string(argument);
    return text("{}({})", function_for(expression.kind).name, written);
  }
  for (const Term& term : expression.terms) {
    if (!written.empty()) written += term.coefficient < 0 ? " - " : " + ";
    if (written.empty() && term.coefficient < 0) written += "-";
    written += to_string(term);
  }
  return written;
}

}  // namespace sprat
