// Constant folding, and when it is not worth doing.
#include "graph/folding/fold.hpp"

#include <algorithm>
#include <array>

#include "graph/folding/allowance.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/gradients/conv.hpp"
#include "ops/gradients/pool.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/quantized/bytes.hpp"
#include "ops/quantized/integer_products.hpp"
#include "ops/quantized/narrow.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/windows/pool.hpp"

namespace sprat {
namespace {

constexpr double small_count = 1 << 12;
constexpr double moderate_count = 1 << 18;
// A larger result may have this many times the elements of its inputs.
constexpr double max_growth = 4;
// References of products take some tens of milliseconds for this many terms.
constexpr double max_terms = 1 << 21;

double count(const Fact& fact) { return static_cast<double>(count_of(fact.shape.extents())); }

double count(Facts facts) {
  double total = 0;
  for (const Fact& fact : facts) total += count(fact);
  return total;
}

// Empty unless all are constant, and the output's size is known.
std::optional<std::vector<Tensor>> constants_for(Facts inputs, const Fact& output) {
  const auto is_constant = [](const Fact& fact) { return static_cast<bool>(fact.constant); };
  if (!output.shape.is_known() || !std::ranges::all_of(inputs, is_constant)) return std::nullopt;
  std::vector<Tensor> tensors;
  for (const Fact& input : inputs) tensors.push_back(input.constant);
  return tensors;
}

// How many products or taps make one output element, roughly; 0 for operators that take linear time.
double terms_per_element(const Op& op, Facts inputs) {
  const auto size = [&](int input, int axis) { return static_cast<double>(inputs[input].dim(axis).value()); };
  if (const auto* fused = op.as<Fused>()) return fused->head ? terms_per_element(*fused->head, inputs) : 0;
  if (const auto* sums = op.as<IntegerSums>()) return terms_per_element(sums->product, inputs);
  if (const auto* bytes = op.as<ByteProduct>()) {
    return terms_per_element(bytes->product(), std::array{inputs[0], inputs[ByteProduct::weights]});
  }
  if (op.as<MatMul>() || op.as<NarrowMatMul>()) return size(0, -1);
  if (op.as<Attention>()) return size(1, -1) * size(1, -2);
  if (op.as<Conv>()) return count(inputs[1]) / std::max(size(1, 0), 1.0);
  if (op.as<ConvTranspose>() || op.as<ConvGradInput>() || op.as<ConvGradWeight>()) {
    return count(inputs[1]) / std::max(size(1, 1), 1.0);
  }
  if (const auto* pool = op.as<Pool>()) return static_cast<double>(count_of(pool->window.kernel));
  if (const auto* gradient = op.as<PoolGrad>()) return gradient->padded_taps();
  return 0;
}

bool is_worth_folding(const Op& op, Facts inputs, const Fact& output, Folding effort) {
  const double written = count(output);
  if (written * terms_per_element(op, inputs) > max_terms) return false;
  // A product may read quantized weights as they are.
  if (effort == Folding::cheap && op.as<Dequantize>() && output.rank() >= 2) return false;
  if (written <= (effort == Folding::cheap ? small_count : moderate_count)) return true;
  // A MatMul may read the matrix as it is.
  const bool widens = op.as<Cast>() && is_narrow_float(inputs[0].element) && output.element == Element::f32;
  if (effort == Folding::cheap && (op.as<Transpose>() || widens) && output.rank() == 2) return false;
  return written <= max_growth * count(inputs);
}

double longest_string(Facts inputs) {
  size_t longest = 0;
  for (const Fact& input : inputs) {
    if (input.element != Element::string) continue;
    for (int64_t i = 0; i < input.constant.count(); ++i) longest = std::max(longest, input.constant.string(i).size());
  }
  return static_cast<double>(longest);
}

// Many slices may be cut from one weight, and each reads only its own part.
double work_of(const Op& op, Facts inputs, const Fact& output) {
  double work = count(output) * std::max({1.0, terms_per_element(op, inputs), longest_string(inputs)});
  if (op.only_moves() || op.as<Gather>()) return work;
  for (const Fact& input : inputs) work = std::max(work, count(input));
  return work;
}

}  // namespace

Tensor fold(const Op& op, Facts inputs, const Fact& output, Folding effort) {
  const auto tensors = constants_for(inputs, output);
  if (!tensors) return {};
  if (op.reshapes()) return tensors->front().reshaped(output.shape.extents());
  if (!is_worth_folding(op, inputs, output, effort) || !FoldingAllowance::spend(work_of(op, inputs, output))) return {};
  if (output.element == Element::string) return evaluate(op, *tensors);
  Tensor result(output.element, output.shape.extents());
  op.reference(*tensors, result);
  return result;
}

Tensor fold_product(const Op& op, Facts inputs, const Fact& output, const Multiplier& multiply) {
  constexpr double terms_in_an_element_of_time = 64;
  const auto tensors = constants_for(inputs, output);
  if (!tensors || output.element != Element::f32 || !(op.as<MatMul>() || op.as<NarrowMatMul>())) return {};
  const double terms = count(output) * terms_per_element(op, inputs);
  if (terms <= max_terms) return {};  // It would be charged less than it costs to set the multiplier up.
  const double work = count(inputs) + count(output) + terms / terms_in_an_element_of_time;
  if (count(output) > max_growth * count(inputs) || !FoldingAllowance::spend(work)) return {};
  return multiply(op, *tensors);
}

}  // namespace sprat
