// What kernels over strided views share: their loops, and the vectors into which those can be cut.
#pragma once

#include <bit>
#include <optional>
#include <vector>

#include "backends/cuda/command.hpp"
#include "backends/cuda/device/walk.hpp"
#include "backends/nest.hpp"

namespace sprat::cuda {

constexpr int64_t warp_threads = 32;

constexpr int64_t power_of_two_from(int64_t least) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(least)); }

// The elements of one full load: 16 bytes, or 8 elements if that is less.
int full_vector(Element element);

// An input as it lies, in whichever float, if that fits. Or else a copy.
View input_that_fits(Binder& binder, int index, const Extents& order, Fit fit);

// No memory, but an offset that is `scale` times the position on `axis`.
Strided position_on(int axis, const Extents& extents, int64_t scale = 1);

class Loops {
 public:
  // Over `axes`, outermost first, in as few loops as the strides allow. The first view gives their extents.
  Loops(std::span<const Strided> views, std::span<const int64_t> axes);

  int depth() const { return static_cast<int>(loops_.size()); }
  int64_t passes() const;
  // Of the innermost loop.
  int64_t step(int view) const { return loops_.front().strides[view]; }

  // The largest power of two, up to `most`, that divides the view's offset in every pass.
  int alignment(int view, int most) const;
  // The same for the passes at which vectors of that many elements would start. 1 unless they are contiguous.
  int widest_vector(int view, int most) const;
  // Makes each pass stand for this many.
  void take_vectors(int elements);
  // Takes out the loop in which this view is contiguous.
  std::optional<Nest::Loop> take_contiguous(int view);

  // It must have room for `depth()` loops.
  template <int Views, int Capacity>
  void describe(Walk<Views, Capacity>& walk) const {
    walk.passes = static_cast<int>(passes());
    walk.inner_loops = depth() - 1;
    std::copy_n(loops_.back().strides.begin(), Views, walk.outer_strides);
    for (int i = 0; i < walk.inner_loops; ++i) {
      walk.loops[i].count = divisor(loops_[i].count);
      std::copy_n(loops_[i].strides.begin(), Views, walk.loops[i].strides);
    }
  }

 private:
  int common_factor(int view, int64_t most, int first_loop) const;

  std::vector<Nest::Loop> loops_;  // From the innermost out. Never empty.
  Nest::Offsets starts_{};
};

}  // namespace sprat::cuda
