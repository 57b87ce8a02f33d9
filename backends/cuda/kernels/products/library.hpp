// Calls of cuDNN and cuBLASLt: describing their operands, and copying those that they cannot read as they lie.
#pragma once

#include "backends/cuda/kernels/products/ways.hpp"

namespace sprat::cuda {

// What a library call costs beyond its work. It is more than a launch, since its blocks are slower to start.
constexpr double library_call_time = 3500;
// Operations a nanosecond on one multiprocessor, with Hopper's own matrix instructions and with none.
constexpr double library_narrow_rate = 4800;
constexpr double library_f32_rate = 300;

// An input in the form that its reader needs. If that takes a copy, none is made until the reader is sure to run.
class Staged {
 public:
  Staged() = default;
  explicit Staged(const View& as_it_lies) : given_(as_it_lies), wanted_(as_it_lies) {}
  // A dense copy of this type. Zeros pad the last axis to `channels`.
  Staged(const View& given, Element element, int64_t channels);
  // As it lies if that `suits` and is of this type, or else a copy.
  static Staged unless(bool suits, const View& given, Element element);

  // A copy whose rows start at multiples of 16 bytes.
  static Staged with_aligned_rows(const View& given, Element element);

  explicit operator bool() const { return given_.buffer != nullptr; }
  // If it is a copy, this has no buffer.
  const View& form() const { return wanted_; }
  double time(const Device& device) const;
  View take(Binder& binder) const;

 private:
  View given_;
  View wanted_;
  Extents copied_;  // With the padding.
};

// All operands have four axes. Those of a convolution have their channels last.
struct LibraryCall {
  std::string name;
  double flops = 0;
  module::Operation operation;  // Only its attributes.
  Staged x, w, v, addend, bias;

  double staging_time(const Device& device) const;
  // Null if the library refuses. `y` needs no buffer.
  std::shared_ptr<const Plan> plan(Device& device, const View& y, int engine) const;
  void add_to(Binder& binder, const std::shared_ptr<const Plan>& plan, const View& y) const;
};

// A way for each of the library's first engines, which take this time as far as we know.
void add_engines(Ways& ways, const Device& device, double time, const std::function<bool(int engine)>& attempt);

}  // namespace sprat::cuda
