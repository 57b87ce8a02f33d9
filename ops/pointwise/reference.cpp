// The reference of Pointwise. It folds large constants and runs all work that is not float32, so it goes
// block by block: widen the inputs, apply the function, narrow the result.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "ops/pointwise/cast.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/pointwise/scalar.hpp"
#include "ops/reference.hpp"

namespace sprat {
namespace {

constexpr int64_t block_size = 256;

template <class Wide>
using Block = std::array<Wide, block_size>;

// The same walk through memory, along as few axes as can be, and at least one.
Strided merged(const Strided& view) {
  Strided result{{1}, {0}, view.offset};
  for (int axis = 0; axis < view.rank(); ++axis) {
    const int64_t extent = view.extents[axis];
    if (extent == 1) continue;
    if (result.extents.back() == 1 || result.strides.back() == view.strides[axis] * extent) {
      result.extents.back() *= extent;
      result.strides.back() = view.strides[axis];
    } else {
      result.extents.push_back(extent);
      result.strides.push_back(view.strides[axis]);
    }
  }
  return result;
}

// Reads a tensor in the order of the elements of the output to which it broadcasts.
class Reader {
 public:
  Reader() = default;
  Reader(const Tensor& tensor, const Extents& target)
      : tensor_(&tensor), rows_(merged(Strided::dense(tensor.extents()).broadcast_to(target))) {
    row_length_ = std::exchange(rows_.extents.back(), 1);
    row_.assign(rows_.rank(), 0);
  }

  template <class Wide>
  void read(Wide* to, int64_t count) {
    const bool repeats = rows_.strides.back() == 0;
    while (count > 0) {
      const int64_t run = std::min(count, row_length_ - column_);
      read_numbers(*tensor_, row_offset_ + (repeats ? 0 : column_), std::span(to, repeats ? 1 : run));
      if (repeats) std::fill_n(to + 1, run - 1, Wide{*to});
      to += run;
      count -= run;
      skip(run);
    }
  }

 private:
  void skip(int64_t columns) {
    column_ += columns;
    if (column_ < row_length_) return;
    column_ = 0;
    advance(row_, rows_.extents);
    row_offset_ = rows_.at(row_);
  }

  const Tensor* tensor_ = nullptr;
  Strided rows_;
  Extents row_;
  int64_t row_length_ = 0;
  int64_t row_offset_ = 0;
  int64_t column_ = 0;
};

template <class Wide>
void write(const Wide* from, int64_t count, const Tensor& output, int64_t first) {
  visit(output.element(), [&]<class Stored>(std::type_identity<Stored>) {
    std::transform(from, from + count, output.data<Stored>() + first, [](Wide x) { return convert<Stored>(x); });
  });
}

// One block of each input. The result replaces the first.
template <class Wide>
struct Operands {
  std::array<Block<Wide>, 3> blocks;
  int64_t count;
  Element result;

  void map(auto function) {
    for (int64_t i = 0; i < count; ++i) blocks[0][i] = function(blocks[0][i]);
  }
  void zip(auto function) {
    for (int64_t i = 0; i < count; ++i) blocks[0][i] = function(blocks[0][i], blocks[1][i]);
  }
  void select() {
    for (int64_t i = 0; i < count; ++i) blocks[0][i] = blocks[blocks[0][i] != 0 ? 1 : 2][i];
  }
};

template <class Wide, class Step>
void run_blocks(Tensors inputs, const Tensor& output, Step step) {
  if (output.count() == 0) return;
  std::array<Reader, 3> readers;
  for (size_t i = 0; i < inputs.size(); ++i) readers[i] = Reader(inputs[i], output.extents());
  Operands<Wide> operands;
  operands.result = output.element();
  for (int64_t first = 0; first < output.count(); first += block_size) {
    operands.count = std::min(block_size, output.count() - first);
    for (size_t i = 0; i < inputs.size(); ++i) readers[i].read(operands.blocks[i].data(), operands.count);
    step(operands);
    write(operands.blocks[0].data(), operands.count, output, first);
  }
}

double sigmoid(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel far below zero.
double gelu_tanh(double x) { return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)); }

// The quotient is in the result's own precision, which decides what is a tie.
double rounded_quotient(double a, double b, Element result) {
  return std::round(result == Element::f64 ? a / b : static_cast<float>(a) / static_cast<float>(b));
}

double clamp(double x, double low, double high) { return std::min(std::max(x, low), high); }

template <class T>
T sign_of(T x) {
  return x > 0 ? 1 : (x < 0 ? static_cast<T>(-1) : x);
}

template <class T>
T divisor(T x) {
  if constexpr (std::is_integral_v<T>) require(x != 0, "an integer is divided by zero");
  return x;
}

double power(double base, double exponent) { return std::pow(base, exponent); }

template <std::integral T>
T power(T base, T exponent) {
  if (std::cmp_less(exponent, 0)) base = wide::divide<T>(1, base);
  T result = 1;
  for (auto bits = static_cast<uint64_t>(scalar::magnitude(exponent)); bits != 0; bits >>= 1) {
    if (bits & 1) result = wide::multiply(result, base);
    base = wide::multiply(base, base);
  }
  return result;
}

void apply_to_kind(const Pointwise& op, Operands<double>& operands) {
  const double alpha = op.alpha;
  const double beta = op.beta;
  // clang-format off
  switch (op.function) {
    using enum Function;
    case floor: return operands.map([](double x) { return std::floor(x); });
    case ceil: return operands.map([](double x) { return std::ceil(x); });
    case round: return operands.map([](double x) { return std::nearbyint(x); });
    case sin: return operands.map([](double x) { return std::sin(x); });
    case cos: return operands.map([](double x) { return std::cos(x); });
    case tan: return operands.map([](double x) { return std::tan(x); });
    case asin: return operands.map([](double x) { return std::asin(x); });
    case acos: return operands.map([](double x) { return std::acos(x); });
    case atan: return operands.map([](double x) { return std::atan(x); });
    case sinh: return operands.map([](double x) { return std::sinh(x); });
    case cosh: return operands.map([](double x) { return std::cosh(x); });
    case asinh: return operands.map([](double x) { return std::asinh(x); });
    case acosh: return operands.map([](double x) { return std::acosh(x); });
    case atanh: return operands.map([](double x) { return std::atanh(x); });
    case expm1: return operands.map([](double x) { return std::expm1(x); });
    case log1p: return operands.map([](double x) { return std::log1p(x); });
    case sqrt: return operands.map([](double x) { return std::sqrt(x); });
    case exp: return operands.map([](double x) { return std::exp(x); });
    case log: return operands.map([](double x) { return std::log(x); });
    case erf: return operands.map([](double x) { return std::erf(x); });
    case tanh: return operands.map([](double x) { return std::tanh(x); });
    case sigmoid: return operands.map([](double x) { return sprat::sigmoid(x); });
    case softplus: return operands.map([](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); });
    case silu: return operands.map([](double x) { return x * sprat::sigmoid(x); });
    case gelu: return operands.map([](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); });
    case gelu_tanh: return operands.map([](double x) { return sprat::gelu_tanh(x); });
    case clamp: return operands.map([=](double x) { return sprat::clamp(x, alpha, beta); });
    case leaky_relu: return operands.map([=](double x) { return x < 0 ? alpha * x : x; });
    case hard_sigmoid: return operands.map([=](double x) { return sprat::clamp(alpha * x + beta, 0, 1); });
    case hard_swish: return operands.map([=](double x) { return x * sprat::clamp(alpha * x + beta, 0, 1); });
    case div_round: return operands.zip([&](double a, double b) { return rounded_quotient(a, b, operands.result); });
    case is_nan: return operands.map([](double x) { return std::isnan(x); });
    default: return;
  }
  // clang-format on
}

template <std::integral T>
void apply_to_kind(const Pointwise& op, Operands<T>& operands) {
  // clang-format off
  switch (op.function) {
    using enum Function;
    case bit_and: return operands.zip([](T a, T b) { return a & b; });
    case bit_or: return operands.zip([](T a, T b) { return a | b; });
    case bit_xor: return operands.zip([](T a, T b) { return a ^ b; });
    case shift_left: return operands.zip([](T a, T b) { return scalar::shift_left(a, b); });
    case shift_right: return operands.zip([](T a, T b) { return scalar::shift_right(a, b); });
    default: return;
  }
  // clang-format on
}

template <class T>
void apply_to(const Pointwise& op, Operands<T>& operands) {
  // clang-format off
  switch (op.function) {
    using enum Function;
    case abs: return operands.map([](T x) { return scalar::magnitude(x); });
    case neg: return operands.map([](T x) { return wide::multiply(x, static_cast<T>(-1)); });
    case sign: return operands.map([](T x) { return sign_of(x); });
    case add: return operands.zip([](T a, T b) { return wide::add(a, b); });
    case sub: return operands.zip([](T a, T b) { return wide::subtract(a, b); });
    case mul: return operands.zip([](T a, T b) { return wide::multiply(a, b); });
    case div: return operands.zip([](T a, T b) { return wide::divide(a, b); });
    case mod: return operands.zip([](T a, T b) { return scalar::floored_remainder(a, divisor(b)); });
    case fmod: return operands.zip([](T a, T b) { return scalar::truncated_remainder(a, divisor(b)); });
    case pow: return operands.zip([](T a, T b) { return power(a, b); });
    case max: return operands.zip([](T a, T b) { return wide::max(a, b); });
    case min: return operands.zip([](T a, T b) { return wide::min(a, b); });
    case equal: return operands.zip([](T a, T b) { return a == b; });
    case less: return operands.zip([](T a, T b) { return a < b; });
    case less_or_equal: return operands.zip([](T a, T b) { return a <= b; });
    case logical_not: return operands.map([](T x) { return x == 0; });
    case logical_and: return operands.zip([](T a, T b) { return (a != 0) & (b != 0); });
    case logical_or: return operands.zip([](T a, T b) { return (a != 0) | (b != 0); });
    case where: return operands.select();
    default: return apply_to_kind(op, operands);
  }
  // clang-format on
}

}  // namespace

void Pointwise::reference(Tensors inputs, const Tensor& output) const {
  visit_wide(inputs.back().element(), [&]<class Wide>(Wide) {
    run_blocks<Wide>(inputs, output, [&](Operands<Wide>& operands) { apply_to(*this, operands); });
  });
}

}  // namespace sprat
