// Counted lists take their memory where tensors do.
#include "ops/core/counted.hpp"

#include <memory>

namespace sprat {
namespace {

// What keeps a list's memory alive lies just ahead of it.
using Owner = std::shared_ptr<std::byte>;
static_assert(sizeof(Owner) % alignof(std::max_align_t) == 0);

// Shorter lists are as small as the rest of a step's bookkeeping.
constexpr size_t least_counted_bytes = 256;

constexpr int64_t max_strings = int64_t{1} << 27;

}  // namespace

void* allocate_counted(size_t bytes) {
  if (bytes < least_counted_bytes) return operator new(bytes);
  Owner memory = allocate(sizeof(Owner) + bytes);
  auto* place = reinterpret_cast<Owner*>(memory.get());
  return std::construct_at(place, std::move(memory)) + 1;
}

void free_counted(void* memory, size_t bytes) {
  if (bytes < least_counted_bytes) return operator delete(memory);
  const Owner last = std::move(static_cast<Owner*>(memory)[-1]);
}

CountedStrings::CountedStrings(Extents extents) : extents_(std::move(extents)) {
  const int64_t count = count_of(extents_);
  if (count > max_strings) {
    fail(ErrorCode::too_large, "the result string{} would hold over {} strings", extents_, max_strings);
  }
  claim_->add(count * sizeof(std::string));
  values_.reserve(count);
}

void CountedStrings::add(std::string value) {
  claim_->add(value.size());
  values_.push_back(std::move(value));
}

Tensor CountedStrings::finish() {
  claim_.reset();  // The tensor makes its own.
  return Tensor::strings(extents_, std::move(values_));
}

}  // namespace sprat
