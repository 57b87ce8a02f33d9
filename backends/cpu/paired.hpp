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
  static int64_t width_for(const Cpu& cpu);  // Of its panels.
  // All but a last panel of one vector.
  static int64_t panels_taken(const Panels& shape);
  // What it adds to a packing of such panels. Its floats follow theirs.
  static Packing::Size size_for(const Panels& shape);
  // Scales the columns of `panels`, which have its width, and writes the floats and notes that it adds.
  // It leaves alone weights that are not safe.
  static void prepare(Device& device, const Panels& panels, std::span<float> notes);
  // Gives prepared panels their scales and a pairing, if they were safe.
  static void attach(Device& device, Panels& panels, std::span<const float> notes);

  int64_t tile_rows() const { return leaves_.tile_rows; }
  size_t scratch_bytes(int64_t rows) const;
  void multiply(const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                std::byte* scratch) const;

  // For `attach`. The notes are the typical square, which is zero if the weights are not safe, and each stretch's
  // energy.
  Pairing(const Cpu& cpu, const Panels& panels, std::span<const float> notes);

 private:
  void measure(Executor& executor, const Panels& panels, std::span<float> energies) const;

  const PairedLeaves& leaves_;
  const PairedPackers& packers_;
  float* scales_;
  float* loudness_;
  float* column_terms_;  // [panels][stretches][width]
  std::vector<PairedStretch> stretches_;
};

}  // namespace sprat::cpu
