// How much a model may fold.
#include "graph/folding/allowance.hpp"

#include <utility>

namespace sprat {
namespace {

// Arithmetic on sizes and axes must fold, since lowerings need its results.
constexpr double free_work = 256;
constexpr double work_a_model = 1 << 26;
// A weight may be cast, scaled and transposed, and again each time that a body is specialized.
constexpr double work_a_weight = 32;

thread_local FoldingAllowance* current = nullptr;

}  // namespace

FoldingAllowance::Scope::Scope(FoldingAllowance& allowance) : outer_(std::exchange(current, &allowance)) {}

FoldingAllowance::Scope::~Scope() { current = outer_; }

FoldingAllowance::FoldingAllowance(int64_t weight_count)
    : left_(work_a_model + work_a_weight * static_cast<double>(weight_count)) {}

bool FoldingAllowance::spend(double work) {
  if (work <= free_work || current == nullptr) return true;
  if (work > current->left_) return false;
  current->left_ -= work;
  return true;
}

}  // namespace sprat
