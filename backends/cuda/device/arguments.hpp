// The pieces of kernel arguments that host and device share. NVRTC has no standard headers, so neither has this folder.
// Sizes and offsets count elements and fit an int, because a launch refuses larger tensors.
#pragma once

namespace sprat::cuda {

// Division of a non-negative int by a fixed positive one, as a multiplication and a shift.
struct Divisor {
  int value;
  unsigned multiplier;
  unsigned shift;
};

// Where a kernel says that its data broke a rule, such as an index out of range.
struct FaultReport {
  int* word;
  int code;
};

// Element (row, column) lies at `row / period * period_pitch + row % period * pitch + column * step`. Which terms
// count, and the step, are compiled into the kernel.
struct MatrixOperand {
  const void* data;
  Divisor period;
  int period_pitch;
  int pitch;
};

struct EpilogueArguments {
  static constexpr int max_operands = 7;

  void* target;
  int pitch;
  MatrixOperand operands[max_operands];
};

}  // namespace sprat::cuda
