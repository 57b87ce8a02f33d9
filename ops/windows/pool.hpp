// Pools over a sliding window. Global pools are reductions.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

struct Pool {
  enum class Kind : uint8_t {
    max,                // NaN if the window holds one.
    average,            // Over the taps inside the input.
    average_with_pads,  // Over the taps inside the input and its pads.
  };

  Kind kind = Kind::max;
  Window window;

  std::string_view name() const { return kind == Kind::max ? "MaxPool" : "AveragePool"; }
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Pool&) const = default;
};

// Where in the flattened input each window has its first maximum; -1 for a window that holds only pads.
struct MaxPoolIndices {
  static constexpr std::string_view name = "MaxPoolIndices";
  Window window;
  bool column_major = false;  // Of the spatial axes.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const MaxPoolIndices&) const = default;
};

// For a pool that only picks elements: `x` in a type that has fast kernels, and that holds each of its values.
Value widen_bytes(Value x);

}  // namespace sprat
