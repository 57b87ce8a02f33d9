// Paired products, which use the adders that idle beside AMD's multipliers. simd/paired.hpp has the formula.
//
// It adds inputs to weights, so both are first brought to one magnitude, by powers of two: each column of the weights
// when it is packed, and each row of the input in every run. A row that would still lose accuracy is multiplied
// plainly.
#pragma once

#include "backends/cpu/panels.hpp"
#include "backends/cpu/simd/paired.hpp"

namespace sprat::cpu {

class Pairing {
 public:
  // Whether it pays for weights of this shape, whose depth comes in segments of `segment_depth`.
  static bool suits(const Cpu& cpu, const Problem& problem, const Panels& shape, int64_t segment_depth);
  // Scales the columns of `panels`, which are two vectors wide, and gives it the scales and a pairing.
  // It leaves alone weights that are not safe.
  static void prepare(Device& device, Panels& panels);

  int64_t tile_rows() const { return leaves_.tile_rows; }
  size_t scratch_bytes(int64_t rows) const;
  // Takes whole panels only.
  void multiply(const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                std::byte* scratch) const;

  // For `prepare`.
  Pairing(Device& device, const Panels& panels, float typical_square);

 private:
  const PairedLeaves& leaves_;
  std::vector<float> loudness_;
  std::vector<PairedStretch> stretches_;
  std::vector<float> scales_;
  std::vector<float> column_terms_;  // [panels][stretches][width]
};

}  // namespace sprat::cpu
