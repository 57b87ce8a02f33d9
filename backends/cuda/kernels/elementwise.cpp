// Programs, Pointwise functions of any type, and Cast, each as a formula.

#include <cmath>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/formula.hpp"
#include "backends/cuda/source.hpp"

namespace sprat::cuda {
namespace {

std::string widened_inputs(int count) {
  std::string list;
  for (int i = 0; i < count; ++i) list += text("{}widen(x{})", i > 0 ? ", " : "", i);
  return list;
}

std::string converted(Element to, std::string_view value) { return text("convert<{}>({})", type_name(to), value); }

std::string attribute(double value, Element element) {
  if (element != Element::f64) return literal(static_cast<float>(value));
  return std::isfinite(value) ? text("{:.17e}", value) : text("f64({})", literal(static_cast<float>(value)));
}

std::string_view logic_of(Function function) {
  // clang-format off
  switch (function) {
    using enum Function;
    case is_nan: return "widen(x0) != widen(x0)";
    case equal: return "widen(x0) == widen(x1)";
    case less: return "widen(x0) < widen(x1)";
    case less_or_equal: return "widen(x0) <= widen(x1)";
    case logical_not: return "!x0";
    case logical_and: return "x0 && x1";
    case logical_or: return "x0 || x1";
    default: return "x0 ? widen(x1) : widen(x2)";
  }
  // clang-format on
}

Formula pointwise_formula(const Pointwise& op, Element result) {
  if (!Program::admits(op.function)) return {"logic", converted(result, logic_of(op.function))};
  Formula formula{"pointwise"};
  std::string arguments = widened_inputs(arity(op.function));
  if (has_parameters(op.function)) {
    arguments += text(", {}, {}", attribute(op.alpha, result), attribute(op.beta, result));
  }
  if (is_integer(result) && (op.function == Function::div || op.function == Function::pow)) {
    arguments += ", fault";
    formula.fault = "an integer is divided by zero";
  }
  formula.expression = converted(result, text("{}({})", function_name(op.function), arguments));
  return formula;
}

bool is_integer_remainder_or_bitwise(const Problem& problem) {
  const auto* op = problem.as<Pointwise>();
  return op != nullptr && is_integer(problem.output.element) &&
         (op->function == Function::mod || op->function == Function::fmod || op->function > Function::where);
}

std::optional<Formula> formula_of(const Problem& problem) {
  if (const std::optional<Program> program = problem.as_program()) {
    return Formula{"pointwise", text("compute({})", widened_inputs(program->operands)), compute_function(*program)};
  }
  if (const auto* op = problem.as<Pointwise>()) return pointwise_formula(*op, problem.output.element);
  if (const auto* op = problem.as<Cast>()) return Formula{"cast", converted(op->to, widened_inputs(1))};
  return std::nullopt;
}

void bind_formula(Binder& binder, const Formula& formula) {
  const View output = binder.output(elementwise_order(binder), Fit::lanes);
  std::vector<View> inputs;
  for (int i = 0; i < std::ssize(binder.facts()); ++i) {
    const View given = binder.input(i);
    binder.may_overwrite(inputs.emplace_back(given.spread_to(output.extents)));
  }
  binder.add(formula_task(formula, inputs, output));
}

Offer elementwise_kernel(const Problem& problem, Device& device) {
  if (is_integer_remainder_or_bitwise(problem)) return Decline{"no formula for this function of integers"};
  std::optional<Formula> formula = formula_of(problem);
  if (!formula || problem.epilogue) return {};
  const auto* cast = problem.as<Cast>();
  if (cast == nullptr) return Step{[formula = *formula](Binder& binder) { bind_formula(binder, formula); }};
  // A model of f16 has Casts to f32 and back, between values that may all lie as f16.
  const Element stored = cast->to == Element::f32 ? device.options.precision : cast->to;
  return Step{[formula = *formula, stored](Binder& binder) {
    const View input = binder.input(0);
    return input.element == stored ? binder.alias(input) : bind_formula(binder, formula);
  }};
}

const Registered<Kernel> kernels{{"elementwise", elementwise_kernel}};

}  // namespace
}  // namespace sprat::cuda
