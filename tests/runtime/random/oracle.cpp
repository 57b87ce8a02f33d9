#include "tests/runtime/random/oracle.hpp"

#include <cmath>
#include <deque>

#include "ops/movement/movement.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::test {
namespace {

constexpr double tolerance = 1e-4;
constexpr int most_noisy_runs = 32;
// What is larger is a mask's stand-in for infinity.
constexpr double largest_ordinary = 1e8;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

double largest_in(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double size = std::abs(tensor.get<double>(i));
    if (size < largest_ordinary) largest = std::max(largest, size);
  }
  return largest;
}

// Sums and products of such numbers have so few bits that float32 rounds nothing.
bool is_coarse(double number) { return std::abs(number) < 0x1p12 && number * 0x1p10 == std::floor(number * 0x1p10); }

bool holds_coarse(const Tensor& tensor) {
  for (int64_t i = 0; is_float(tensor.element()) && i < tensor.count(); ++i) {
    if (!is_coarse(tensor.get<double>(i))) return false;
  }
  return true;
}

bool holds_powers_of_two(const Tensor& tensor) {
  int exponent = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (std::abs(std::frexp(tensor.get<double>(i), &exponent)) > 0.5) return false;
  }
  return true;
}

// `reach(number)` is about how far an element may move. It lands on a grid, so that it may hit 0, or another element.
Tensor shaken(const Tensor& tensor, Random& noise, const std::function<double(double)>& reach) {
  const Tensor result = noise.tensor(tensor.extents(), -1, 1, tensor.element());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto number = tensor.get<double>(i);
    const double far = std::abs(number) < largest_ordinary ? reach(number) : 0;
    const double moved = number + result.get<double>(i) * far;
    result.set(i, far == 0 ? number : moved - std::remainder(moved, std::exp2(std::logb(far))));
  }
  return result;
}

Tensor noisy_result(const Op& op, std::vector<Tensor> inputs, Random& noise) {
  const std::string_view name = op.name();
  const auto rounding = [](double number) { return 1e-6 * std::abs(number); };
  if (const auto* cast = op.as<Cast>(); cast && cast->implied) {  // An optimized model skips it.
    const double step = cast->to == Element::f16 ? 0x1p-10 : 0x1p-7;
    inputs[0] = shaken(inputs[0], noise, [&](double number) {
      return Tensor::scalar(cast->to, number).get<double>(0) == number ? 0 : step * std::abs(number);
    });
  }
  if (name == "Quantize" && !holds_coarse(inputs[1])) inputs[0] = shaken(inputs[0], noise, rounding);
  Tensor result = evaluate(op, inputs);
  const bool only_chooses =
      op.reshapes() || op.only_moves() ||
      is_among(name, {"Cast", "Gather", "GatherElements", "GatherND", "Where", "Clamp", "Max", "Min", "Abs", "Neg",
                      "Floor", "Ceil", "Round", "Sign", "MaxPool", "ReduceMax", "ReduceMin", "Pad"});
  if (only_chooses || !is_float(result.element())) return result;
  const bool is_arithmetic = is_among(name, {"Add", "Sub", "Mul", "Div", "Dequantize"});
  const bool is_sum = is_among(name, {"MatMul", "Conv", "ConvTranspose", "ReduceSum"});
  // A product of bytes divides its bias by the factors that come before it.
  const bool may_be_exact = (is_arithmetic || is_sum) && std::ranges::all_of(inputs, holds_coarse) &&
                            (name != "Mul" || std::ranges::any_of(inputs, holds_powers_of_two));
  // The error of a sum follows its terms, and that of an approximation does not vanish with its result.
  const double least = is_arithmetic        ? 0
                       : op.as<Pointwise>() ? 1e-7
                                            : (name == "Conv" ? 1e-5 : 2e-6) * largest_in(result);
  return shaken(result, noise,
                [&](double number) { return may_be_exact && is_coarse(number) ? 0 : least + rounding(number); });
}

// An optimized model skips an implied rounding, and so its overflow.
Tensor plain_result(const Op& op, Tensors inputs) {
  Tensor result = evaluate(op, inputs);
  for (int64_t i = 0; op.as<Cast>() && op.as<Cast>()->implied && i < result.count(); ++i) {
    require(std::isinf(result.get<double>(i)) == std::isinf(inputs[0].get<double>(i)), "16 bits overflow");
  }
  return result;
}

int64_t work_of(const Op& op, Tensors inputs, int64_t count) {
  constexpr int64_t most_elements = 100'000;
  require(count <= most_elements, "the result is too large");
  if (op.name() == "MatMul") return count * inputs[0].extents().back();
  if (op.name() == "Conv" || op.name() == "ConvTranspose") {
    return count * inputs[1].count() / std::max<int64_t>(inputs[1].extents()[op.name() == "Conv" ? 0 : 1], 1);
  }
  return count;
}

class Calculator final : public Emitter {
 public:
  explicit Calculator(Oracle& oracle) : oracle_(oracle) {}

  Value emit(Op op, Values inputs) override {
    std::vector<Tensor> tensors = tensors_of(inputs);
    oracle_.work_left -= work_of(op, tensors, op.infer(facts_of(tensors)).value().shape.count().value());
    require(oracle_.work_left >= 0, "it takes too much work");
    return constant(oracle_.noise ? noisy_result(op, std::move(tensors), *oracle_.noise) : plain_result(op, tensors));
  }

  Values emit(Procedure procedure, Values inputs) override {
    const std::vector<Tensor> tensors = tensors_of(inputs);
    procedure.infer(facts_of(tensors));
    Values results;
    for (const Tensor& result : procedure.run(tensors)) results.push_back(constant(result));
    return results;
  }

  Value constant(Tensor tensor) override {
    facts_.push_back(Fact::of(tensor));
    return {*this, static_cast<int>(facts_.size()) - 1};
  }
  Value sizes(const Shape& sizes) override { return constant(Tensor::list(sizes.extents())); }
  const Fact& fact(Value value) const override { return facts_[value.id()]; }

 private:
  static std::vector<Tensor> tensors_of(const Values& values) {
    std::vector<Tensor> tensors(values.size());
    std::ranges::transform(values, tensors.begin(), [](Value value) { return value.fact().constant; });
    return tensors;
  }

  Oracle& oracle_;
  std::deque<Fact> facts_;
};

bool is_true(const Tensor& condition) {
  require(condition.count() == 1, "a condition is one bool");
  return condition.get<bool>(0);
}

std::vector<Tensor> run_body(Oracle& oracle, const Body& body, Tensors arguments, std::vector<Tensor>& values) {
  for (size_t i = 0; i < arguments.size(); ++i) values[body.inputs[i]] = arguments[i];
  for (const Statement& statement : body.statements) oracle.run(statement, values);
  std::vector<Tensor> results(body.outputs.size());
  std::ranges::transform(body.outputs, results.begin(), [&](int id) { return values[id]; });
  return results;
}

// After no trips, a scanned value has the shape that a first trip would give it.
std::vector<Tensor> run_loop(Oracle& oracle, const Body& body, std::vector<Tensor> state, std::vector<Tensor>& values) {
  require(state[0].count() == 1, "a count of trips is one number");
  const auto trips = state[0].get<int64_t>(0);
  const size_t first_scanned = state.size() - 1;
  std::vector<std::vector<Tensor>> stacks(body.outputs.size() - first_scanned);
  for (int64_t trip = 0; is_true(state[1]) && trip < trips; ++trip) {
    state[0] = Tensor::of<int64_t>({}, {trip});
    const std::vector<Tensor> results = run_body(oracle, body, state, values);
    std::copy_n(results.begin(), first_scanned, state.begin() + 1);
    for (size_t i = 0; i < stacks.size(); ++i) {
      const Tensor& item = results[first_scanned + i];
      stacks[i].push_back(item.reshaped(joined({1}, item.extents())));
    }
  }
  if (!stacks.empty() && stacks[0].empty()) {
    state[0] = Tensor::of<int64_t>({}, {0});
    run_body(oracle, body, state, values);
  }
  state.erase(state.begin(), state.begin() + 2);
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Tensor& item = values[body.outputs[first_scanned + i]];
    state.push_back(stacks[i].empty() ? Tensor(item.element(), joined({0}, item.extents()))
                                      : evaluate(Concat{0}, stacks[i]));
  }
  return state;
}

double distance(const Tensor& a, const Tensor& b, int64_t i) {
  if (!is_float(a.element())) return a.get<int64_t>(i) == b.get<int64_t>(i) ? 0 : INFINITY;
  const auto x = a.get<double>(i);
  const auto y = b.get<double>(i);
  if (x == y || (std::isnan(x) && std::isnan(y))) return 0;
  if (!std::isfinite(x - y)) return INFINITY;
  return std::abs(y) < largest_ordinary ? std::abs(x - y) : std::abs(x / y - 1);
}

// The right outputs of one run, and how far each element may be from them.
class Expectation {
 public:
  Expectation(const Script& script, int run)
      : script_(script), run_(run), wanted_(script.tensors(script.main.outputs, run)) {
    for (const Tensor& output : wanted_) slack_.emplace_back(output.count());
  }

  std::string difference(Tensors outputs) const {
    for (size_t o = 0; o < wanted_.size(); ++o) {
      const Tensor& got = outputs[o];
      const Tensor& wanted = wanted_[o];
      if (to_string(got) != to_string(wanted)) return text("output {} is {}, not {}", o, got, wanted);
      const double allowed = tolerance * std::max(1.0, largest_in(wanted));
      for (int64_t i = 0; i < wanted.count(); ++i) {
        if (distance(got, wanted, i) <= allowed + slack_[o][i]) continue;
        return text("element {} of output {} is {}, not {}", i, o, got.get<double>(i), wanted.get<double>(i));
      }
    }
    return {};
  }

  // Empty if the noise changes a shape, or makes the run fail.
  std::optional<std::vector<Tensor>> noisy_outputs() try {
    Oracle oracle{.noise = &noise_};
    std::vector<Tensor> values = script_.values[run_];
    const std::vector<Tensor> outputs = run_body(oracle, script_.main, {}, values);
    const bool fit = std::ranges::equal(outputs, wanted_, {}, &Tensor::extents, &Tensor::extents);
    return fit ? std::optional(outputs) : std::nullopt;
  } catch (const Error&) {
    return {};
  }

  void loosen(Tensors noisy) {
    for (size_t o = 0; o < wanted_.size(); ++o) {
      for (int64_t i = 0; i < wanted_[o].count(); ++i) {
        slack_[o][i] = std::max(slack_[o][i], 2 * distance(noisy[o], wanted_[o], i));
      }
    }
  }

 private:
  const Script& script_;
  int run_;
  std::vector<Tensor> wanted_;
  std::vector<std::vector<double>> slack_;
  Random noise_{0};
};

}  // namespace

void Oracle::run(const Statement& statement, std::vector<Tensor>& values) {
  std::vector<Tensor> inputs;
  for (const int id : statement.inputs) inputs.push_back(id == omitted ? Tensor() : values[id]);
  std::vector<Tensor> results;
  if (statement.call.name == "If") {
    results = run_body(*this, statement.bodies[is_true(inputs[0]) ? 0 : 1], {}, values);
  } else if (statement.call.name == "Loop") {
    results = run_loop(*this, statement.bodies[0], std::move(inputs), values);
  } else {
    Calculator calculator(*this);
    Values arguments;
    for (const Tensor& input : inputs) arguments.push_back(input ? calculator.constant(input) : Value());
    for (const Value result : lower(statement.call, arguments, calculator)) results.push_back(result.fact().constant);
  }
  for (size_t i = 0; i < results.size(); ++i) values[statement.outputs[i]] = results[i];
}

Verdict judge(const Script& script, int run, Tensors outputs) {
  Expectation expectation(script, run);
  Verdict verdict{expectation.difference(outputs)};
  for (int i = 0; i < most_noisy_runs && !verdict.difference.empty(); ++i) {
    const auto noisy = expectation.noisy_outputs();
    if (noisy) expectation.loosen(*noisy);
    verdict = {noisy ? expectation.difference(outputs) : "", true};
  }
  return verdict;
}

bool has_unsteady_shapes(const Script& script, int run) {
  Expectation expectation(script, run);
  for (int i = 0; i < most_noisy_runs; ++i) {
    if (!expectation.noisy_outputs()) return true;
  }
  return false;
}

bool is_steady(const Script& script, int run) {
  Expectation expectation(script, run);
  for (int i = 0; i < most_noisy_runs / 4; ++i) {
    const auto noisy = expectation.noisy_outputs();
    if (!noisy || !expectation.difference(*noisy).empty()) return false;
  }
  return true;
}

}  // namespace sprat::test
