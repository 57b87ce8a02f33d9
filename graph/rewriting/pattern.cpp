// Building patterns, and matching them by backtracking.
#include "graph/rewriting/pattern.hpp"

#include <algorithm>
#include <cmath>

#include "graph/rewriting/queries.hpp"

namespace sprat::passes {
namespace {

using Term = Pattern::Term;
using Kind = Term::Kind;

// Exporters write constants such as sqrt(2 / pi) with six digits or more.
constexpr double rounding = 2e-6;

Term leaf(Pattern::Test test) { return {Kind::leaf, std::move(test)}; }

Pattern pointwise(Function function, std::vector<Pattern> operands) {
  using enum Function;
  const auto computes = [function](Value, const Node* producer) {
    const auto* op = producer->as<Pointwise>();
    return op && op->function == function;
  };
  const bool commutes = function == add || function == mul || function == logical_and || function == logical_or;
  return Pattern({Kind::node, computes, std::move(operands), commutes});
}

}  // namespace

Pattern::Pattern(double number)
    : Pattern(leaf([number](Value value, const Node*) {
        const std::optional<double> given = value.fact().scalar();
        return given && std::abs(*given - number) <= rounding * std::abs(number);
      })) {}

Any::Any() : Pattern(leaf([](Value, const Node*) { return true; })) {}
Floats::Floats() : Pattern(leaf([](Value value, const Node*) { return value.element() == Element::f32; })) {}
Constant::Constant() : Pattern(leaf([](Value value, const Node*) { return is_float_constant(value); })) {}
Scalar::Scalar() : Pattern(leaf([](Value value, const Node*) { return value.fact().scalar().has_value(); })) {}

Pattern all(double number) {
  return Pattern(leaf([number](Value value, const Node*) { return filling(value) == number; }));
}

Pattern node_if(bool (*test)(const Node& node), std::vector<Pattern> inputs) {
  return Pattern({Kind::node, [test](Value, const Node* producer) { return test(*producer); }, std::move(inputs)});
}

Pattern reshaped(const Pattern& x) {
  return node_if([](const Node& node) { return node.op()->reshapes(); }, {x});
}

Pattern apply(Function function, const Pattern& x) { return pointwise(function, {x}); }
Pattern apply(Function function, const Pattern& a, const Pattern& b) { return pointwise(function, {a, b}); }
Pattern where(const Pattern& condition, const Pattern& a, const Pattern& b) {
  return pointwise(Function::where, {condition, a, b});
}
Pattern operator+(const Pattern& a, const Pattern& b) { return pointwise(Function::add, {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return pointwise(Function::sub, {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return pointwise(Function::mul, {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return pointwise(Function::div, {a, b}); }
Pattern operator|(const Pattern& a, const Pattern& b) { return Pattern({Kind::choice, {}, {a, b}}); }

Pattern shared(const Pattern& node) {
  Term term = *node.term();
  term.shared = true;
  return Pattern(std::move(term));
}

Value Match::find(const Pattern& pattern, Value root, const Rewrite& rewrite, std::string_view& reason) {
  const Goal goal{{pattern.term(), root}, nullptr};
  return Match(root, rewrite, reason).solve(&goal);
}

Value Match::operator[](const Pattern& part) const { return bound_to(part.term()); }
const Node& Match::node(const Pattern& part) const { return *producer_of((*this)[part]); }
const Node& Match::root_node() const { return *producer_of(root_); }

Value Match::bound_to(const Term* term) const {
  const auto* found = std::ranges::find(bindings_, term, &Binding::term);
  return found == bindings_.end() ? Value() : found->value;
}

Value Match::solve(const Goal* goal) {
  if (!goal) return conclude();
  const auto [term, value] = goal->binding;
  if (const Value bound = bound_to(term)) return bound == value ? solve(goal->next) : Value();
  const Node* producer = producer_of(value);
  if (term->kind == Kind::node && (!producer || producer->inputs.size() < term->parts.size())) return {};
  if (term->test && !term->test(value, producer)) return {};
  bindings_.push_back(goal->binding);
  const Value result = solve_parts(*goal, producer);
  bindings_.pop_back();
  return result;
}

Value Match::solve_parts(const Goal& goal, const Node* producer) {
  const auto [term, value] = goal.binding;
  if (term->kind == Kind::leaf) return solve(goal.next);
  if (term->kind == Kind::choice) {
    for (const Pattern& part : term->parts) {
      const Goal choice{{part.term(), value}, goal.next};
      if (const Value result = solve(&choice)) return result;
    }
    return {};
  }
  const Values& inputs = producer->inputs;
  const Value result = solve_inputs(*term, std::span(inputs).first(term->parts.size()), goal.next);
  return result || !term->commutes ? result : solve_inputs(*term, std::array{inputs[1], inputs[0]}, goal.next);
}

Value Match::solve_inputs(const Term& term, std::span<const Value> inputs, const Goal* next) {
  if (inputs.empty()) return solve(next);
  const size_t last = inputs.size() - 1;
  const Goal goal{{term.parts[last].term(), inputs[last]}, next};
  return solve_inputs(term, inputs.first(last), &goal);
}

Value Match::conclude() const {
  if (is_self_contained()) return rewrite_(*this);
  // A pair of nodes often fits a pattern by chance, so only a larger match is worth a reason.
  const auto nodes = std::ranges::count(bindings_, Kind::node, [](const Binding& bound) { return bound.term->kind; });
  return nodes > 2 ? refuse("a value inside the pattern is also read elsewhere") : Value();
}

bool Match::is_self_contained() const {
  const auto is_inside = [&](const Use& use) {
    return use.node && std::ranges::any_of(bindings_, [&](const Binding& binding) {
             return binding.term->kind == Kind::node && binding.value == use.node->outputs.front();
           });
  };
  return std::ranges::all_of(bindings_, [&](const Binding& binding) {
    const bool is_inner = binding.term->kind == Kind::node && !binding.term->shared && binding.value != root_;
    return !is_inner || std::ranges::all_of(uses_of(binding.value), is_inside);
  });
}

}  // namespace sprat::passes
