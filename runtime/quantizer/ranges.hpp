// Chooses the levels that an activation is rounded to, from the values that it took.
#pragma once

#include <cmath>

#include "runtime/quantizer/quantizer.hpp"

namespace sprat::quantizer {

// For what is all zeros. The product of two such scales is still a normal float.
constexpr float least_scale = 1e-18F;

// Code `c` stands for `(c - zero) * scale`.
struct Grid {
  float scale = 0;
  int zero = 0;

  // Codes from 0 to `largest_code` that span this range, widened to hold zero.
  static Grid over(float low, float high, int largest_code);
  int code(float x, int largest_code) const {
    return static_cast<int>(std::clamp<float>(std::rint(x / scale) + zero, 0, largest_code));
  }
};

// A value's bin is the top of its bits, so bins are 3% wide at any magnitude, and one pass over the samples will do.
class Histogram {
 public:
  void add(std::span<const float> values);
  void add(const Histogram& other);
  bool is_finite() const;

  // Of uint8 codes.
  Grid grid(RangeMethod method, double percentile) const;

 private:
  static constexpr int bin_bits = 14;

  struct Bin {
    float middle;
    double count;
  };

  // Those that hold a value, from the lowest.
  std::vector<Bin> bins() const;
  Grid percentile_grid(double percentile) const;
  Grid least_error_grid() const;

  std::vector<uint64_t> counts_ = std::vector<uint64_t>(size_t{1} << bin_bits);
  float low_ = 0;
  float high_ = 0;
};

}  // namespace sprat::quantizer
