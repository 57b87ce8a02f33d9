#include "backends/cuda/kernels/loops.hpp"

#include <numeric>

namespace sprat::cuda {

int full_vector(Element element) { return std::min(8, 16 / static_cast<int>(size_of(element))); }

View input_that_fits(Binder& binder, int index, const Extents& order, Fit fit) {
  const View given = binder.input(index);
  return fits(given, order, fit) ? given : binder.input(index, order, fit);
}

Strided position_on(int axis, const Extents& extents, int64_t scale) {
  Strided position{extents, Extents(extents.size(), 0)};
  position.strides[axis] = scale;
  return position;
}

Loops::Loops(std::span<const Strided> views, std::span<const int64_t> axes) {
  std::ranges::transform(views, starts_.begin(), &Strided::offset);
  Nest nest(views, axes);
  do {
    loops_.push_back(nest.pop());
  } while (nest.count() > 1);
}

int64_t Loops::passes() const {
  int64_t passes = 1;
  for (const Nest::Loop& loop : loops_) passes *= loop.count;
  return passes;
}

int Loops::common_factor(int view, int64_t most, int first_loop) const {
  int64_t factor = std::gcd(most, starts_[view]);
  for (const Nest::Loop& loop : std::span(loops_).subspan(first_loop)) factor = std::gcd(factor, loop.strides[view]);
  return static_cast<int>(factor);
}

int Loops::alignment(int view, int most) const { return common_factor(view, most, 0); }

int Loops::widest_vector(int view, int most) const {
  return step(view) == 1 ? common_factor(view, std::gcd(most, loops_.front().count), 1) : 1;
}

void Loops::take_vectors(int elements) {
  Nest::Loop& inner = loops_.front();
  inner.count /= elements;
  for (int64_t& stride : inner.strides) stride *= elements;
}

std::optional<Nest::Loop> Loops::take_contiguous(int view) {
  const auto found = std::ranges::find(loops_, 1, [&](const Nest::Loop& loop) { return loop.strides[view]; });
  if (found == loops_.end()) return std::nullopt;
  const Nest::Loop loop = *found;
  loops_.erase(found);
  if (loops_.empty()) loops_.emplace_back();
  return loop;
}

}  // namespace sprat::cuda
