// A kernel's output as a blocked image, and the elementwise program that follows the kernel.
#pragma once

#include "backends/binder.hpp"
#include "backends/cpu/arithmetic.hpp"

namespace sprat::cpu {

// A plane is one block of one image, and its pixels are one run of floats. The kernel stores its sums there, and calls
// `complete` while they are in the cache.
class BlockedEpilogue {
 public:
  // Takes the binder's output.
  BlockedEpilogue(Isa isa, Binder& binder, const std::optional<Program>& program);

  const View& output() const { return output_; }
  float* plane(int64_t image, int64_t block) const {
    return output_.data() + (image * output_.extents[1] + block) * plane_floats_;
  }
  int64_t plane_floats() const { return plane_floats_; }
  double cycles_an_element() const { return arithmetic_.cycles_an_element(); }

  void complete(int64_t image, Interval blocks, Interval pixels) const;

 private:
  // How an operand varies within a plane.
  enum class Spread : uint8_t { nowhere, over_lanes, everywhere };
  struct Source {
    View view;
    Spread spread;
  };

  Source source_of(Binder& binder, int input) const;

  View output_;
  int64_t plane_floats_;
  std::vector<Source> sources_;  // The operands after the first.
  Arithmetic arithmetic_;
};

}  // namespace sprat::cpu
