// Counting claims against a limit.
#include "ops/core/budget.hpp"

#include <utility>

#include "ops/core/error.hpp"
#include "ops/core/fork.hpp"

namespace sprat {
namespace {

thread_local const Budget::Scope* scope = nullptr;

}  // namespace

Budget::Scope::Scope(std::shared_ptr<Budget> budget, GiveBack give_back)
    : budget_(std::move(budget)), give_back_(std::move(give_back)), outer_(std::exchange(scope, this)) {}

Budget::Scope::~Scope() { scope = outer_; }

Budget::Claim::~Claim() {
  if (budget_) budget_->used_ -= bytes_;
}

void Budget::Claim::add(size_t bytes) {
  if (!is_counting()) return;
  if (!budget_) budget_ = scope->budget_;
  budget_->take(bytes, scope->give_back_);
  bytes_ += bytes;
}

bool Budget::is_counting() { return scope != nullptr && scope->budget_; }

bool Budget::has_room(size_t bytes) {
  return !is_counting() || bytes <= scope->budget_->limit_ - scope->budget_->used_;
}

bool Budget::try_take(size_t bytes) {
  for (size_t used = used_; bytes <= limit_ - used;) {
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  return false;
}

void Budget::take(size_t bytes, const GiveBack& give_back) {
  if (try_take(bytes)) return;
  if (bytes > limit_) fail(ErrorCode::too_large, "the run needs {} bytes, but the memory limit is {}", bytes, limit_);
  const ForkSafeLock lock(giving_back_);
  for (bool has_more = true; !try_take(bytes); has_more = give_back()) {
    if (has_more) continue;
    fail(ErrorCode::too_large, "the run needs {} more bytes, but the memory limit is {}, and {} are in use", bytes,
         limit_, used());
  }
}

}  // namespace sprat
