// The right operand of a matrix product, packed into panels of a few vectors' width.
#pragma once

#include "backends/cpu/kernel.hpp"

namespace sprat::cpu {

class Pairing;

// Each panel is [depth][width], and one follows another. The last is only as many vectors wide as it needs, with zeros
// in its spare lanes. The format depends on neither the number of rows nor the algorithm.
struct Panels {
  float* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t width = 0;
  int64_t lanes = 0;
  bool finite = false;  // Known to be, so that a zero times any element is zero.

  bool meets_zeros = false;          // The left operand is worth sampling for them.
  const float* scales = nullptr;     // If not null, each column's sums must be multiplied by its entry.
  const Pairing* pairing = nullptr;  // Null unless paired products are to be used.
  bool is_bfloat = false;  // Each float is two bf16, of an even row and the next. A last row is padded with 0.

  // With the width that multiplies fastest, and no data yet.
  static Panels shaped(const Cpu& cpu, int64_t depth, int64_t columns);

  int64_t count() const { return divide_up(columns, width); }
  // How many rows of floats hold this many rows.
  int64_t stored(int64_t rows) const { return is_bfloat ? (rows + 1) / 2 : rows; }
  int64_t floats() const { return stored(depth) * round_up(columns, lanes); }
  float* panel(int64_t index) const { return data + index * stored(depth) * width; }
  Interval columns_of(Interval panels) const { return {panels.begin * width, std::min(columns, panels.end * width)}; }
  int64_t width_of(int64_t index) const { return round_up(columns_of({index, index + 1}).size(), lanes); }

  Panels at(float* address) const {
    Panels moved = *this;
    moved.data = address;
    return moved;
  }

  // These rows of one panel, as a matrix of their own. Not for pairs or scaled columns. In bf16, the first is even.
  Panels part(int64_t index, Interval rows) const {
    Panels own = at(panel(index) + stored(rows.begin) * width_of(index));
    own.columns = columns_of({index, index + 1}).size();
    own.depth = rows.size();
    return own;
  }

  // Integers, a few distinct values or mostly zeros: weights made by hand, whose users expect exact results.
  bool look_handmade() const;

  // Fills these rows of these panels. `source` is the first of the rows, and need not be aligned.
  void fill(Interval rows, Interval panels, const std::byte* source, int64_t row_stride, int64_t column_stride) const;
};

// A series of packed matrices of one shape.
struct PackedMatrices {
  Panels shape;
  const Buffer* buffer = nullptr;

  Panels operator[](int64_t index) const {
    return shape.at(reinterpret_cast<float*>(buffer->data) + index * shape.floats());
  }
};

// In both, `layout` is [matrices..., segments, depth, columns], and the segments together make a matrix's depth.

// Packs now, once for all steps that read this constant in this layout. With a problem, it prepares paired products
// if they suit that.
PackedMatrices pack_constant(Device& device, const Tensor& constant, const Strided& layout,
                             const Problem* problem = nullptr);
// Adds a task that packs in each run.
PackedMatrices pack_each_run(const Cpu& cpu, Binder& binder, const View& layout);

}  // namespace sprat::cpu
