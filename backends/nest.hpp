// A nest of loops that walks several strided tensors together.
#pragma once

#include <array>
#include <span>

#include "backends/executor.hpp"
#include "ops/pointwise/fused.hpp"

namespace sprat {

class Nest {
 public:
  static constexpr int max_tensors = Program::max_operands + 1;
  using Offsets = std::array<int64_t, max_tensors>;  // One for each tensor, in elements.

  struct Loop {
    int64_t count = 1;
    Offsets strides{};

    void advance(Offsets& offsets, int64_t passes) const;
  };

  Nest() = default;
  // Loops over `axes`, outermost first, in as few loops as the strides allow. The tensors agree in those extents.
  Nest(std::span<const Strided> tensors, std::span<const int64_t> axes);

  // Takes out the innermost loop, for the caller to run. With none left, it is a loop of one pass.
  Loop pop();
  // Takes out the loop that `score` ranks highest, and of those the innermost.
  Loop pop_best(absl::FunctionRef<int64_t(const Loop&)> score);

  int64_t count() const;
  // From each tensor's own offset.
  Offsets offsets(int64_t pass) const;

 private:
  absl::InlinedVector<Loop, 2> loops_;
};

}  // namespace sprat
