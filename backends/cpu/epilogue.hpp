// A kernel's output as a matrix, and the elementwise program that follows the kernel.
#pragma once

#include "backends/binder.hpp"
#include "backends/cpu/arithmetic.hpp"
#include "backends/cpu/simd/finish.hpp"

namespace sprat::cpu {

// The kernel's leaves store through `finish()`, which holds a leading scale, bias, residual and clamp. The kernel then
// calls `complete` on each part of the output while that is in the cache.
class Epilogue {
 public:
  struct Layout {
    Extents order;
    int64_t columns = 0;        // A multiple of the innermost axis's size, which is the default.
    bool leaves_finish = true;  // If not, the kernel ignores all of `finish()` but the target.
  };

  // Takes the binder's output.
  Epilogue(Isa isa, Binder& binder, const std::optional<Program>& program, const Layout& layout);

  const Link::Matrix& matrix() const { return matrix_; }
  // Then the output is int32, and has no program.
  bool holds_integers() const { return holds_integers_; }
  // `target`, unless null, takes the output's place.
  Finish finish(float* target = nullptr) const;
  void complete(const Finish& finish, Interval rows, Interval columns) const;
  double cycles_an_element() const { return rest_.cycles_an_element(); }

 private:
  struct Matrix {
    const Buffer* buffer = nullptr;
    int64_t offset = 0;
    int64_t pitch = 0;
    bool splat = false;

    float* data() const { return buffer == nullptr ? nullptr : reinterpret_cast<float*>(buffer->data) + offset; }
  };

  static Matrix as_matrix(Binder& binder, const View& operand, const Extents& order, int64_t columns);
  // Returns how many instructions it took.
  int take_finish(Binder& binder, const Program& program, int first_input);

  absl::InlinedVector<Matrix, 3> operands_;  // The first is the output.
  Link::Matrix matrix_;
  Matrix scale_;
  Matrix bias_;
  Matrix addend_;
  Finish clamp_;
  Arithmetic rest_;
  bool holds_integers_ = false;
};

}  // namespace sprat::cpu
