#include "backends/nest.hpp"

#include <algorithm>

namespace sprat {
namespace {

bool continues(const Nest::Loop& outer, const Nest::Loop& inner) {
  return std::ranges::equal(outer.strides, inner.strides, [&](int64_t a, int64_t b) { return a == b * inner.count; });
}

}  // namespace

void Nest::Loop::advance(Offsets& offsets, int64_t passes) const {
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += passes * strides[i];
}

Nest::Nest(std::span<const Strided> tensors, std::span<const int64_t> axes) {
  for (const int64_t axis : axes) {
    Loop loop{.count = tensors.front().extents[axis]};
    if (loop.count == 1) continue;
    for (size_t i = 0; i < tensors.size(); ++i) loop.strides.at(i) = tensors[i].strides[axis];
    if (!loops_.empty() && continues(loops_.back(), loop)) loop.count *= pop().count;
    loops_.push_back(loop);
  }
}

Nest::Loop Nest::pop() {
  if (loops_.empty()) return {};
  const Loop innermost = loops_.back();
  loops_.pop_back();
  return innermost;
}

Nest::Loop Nest::pop_best(absl::FunctionRef<int64_t(const Loop&)> score) {
  const auto best = std::ranges::max_element(loops_.rbegin(), loops_.rend(), {}, score);
  if (best != loops_.rend()) std::rotate(best.base() - 1, best.base(), loops_.end());
  return pop();
}

int64_t Nest::count() const {
  int64_t count = 1;
  for (const Loop& loop : loops_) count *= loop.count;
  return count;
}

Nest::Offsets Nest::offsets(int64_t pass) const {
  Offsets offsets{};
  for (auto loop = loops_.rbegin(); loop != loops_.rend() && pass > 0; ++loop) {
    loop->advance(offsets, pass % loop->count);
    pass /= loop->count;
  }
  return offsets;
}

}  // namespace sprat
