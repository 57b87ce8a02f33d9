#include "backends/cpu/paired.hpp"

#include <cmath>
#include <numeric>

#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

// Each stretch is a product of its own, whose packed rows stay in L2.
constexpr int64_t most_stretch = 768;
// The first few panels stand for all in what is measured along the depth and across the columns.
constexpr int64_t sampled_panels = 4;

int64_t whole_panels(const Panels& panels) { return panels.columns / panels.width; }
int64_t stretch_count(const Panels& panels) { return divide_up(panels.depth, most_stretch); }

// The median over columns of a weight's mean square.
float typical_square_of(const PairedPackers& packers, const Panels& panels) {
  const int64_t count = std::min(sampled_panels, whole_panels(panels));
  std::vector<float> sums(count * panels.width);
  for (int64_t p = 0; p < count; ++p)
    packers.sum_squares(panels.panel(p), panels.depth, panels.width, &sums[p * panels.width]);
  std::ranges::sort(sums);
  return sums[sums.size() / 2] / static_cast<float>(panels.depth);
}

float mean_square_of_row(const Panels& panels, int64_t k) {
  const int64_t count = std::min(sampled_panels, whole_panels(panels));
  float sum = 0;
  for (int64_t p = 0; p < count; ++p) {
    const float* row = panels.panel(p) + k * panels.width;
    sum += std::transform_reduce(row, row + panels.width, row, 0.0F);
  }
  return sum / static_cast<float>(count * panels.width);
}

// Gives each column about the typical magnitude, and stores the scales that undo that.
void balance(const PairedPackers& packers, const Panels& panels, int64_t index, float typical_square, float* scales) {
  constexpr int widest_shift = 40;
  const int64_t width = panels.width_of(index);
  std::array<float, GemmLeaves::max_panel_floats> factors{};
  packers.sum_squares(panels.panel(index), panels.depth, width, factors.data());
  for (int64_t column = 0; column < width; ++column) {
    const float ratio = factors.at(column) / (typical_square * static_cast<float>(panels.depth));
    const int shift = (std::clamp(std::ilogb(ratio), -2 * widest_shift, 2 * widest_shift) + 1) >> 1;
    factors.at(column) = std::ldexp(1.0F, -shift);
    scales[column] = std::ldexp(1.0F, shift);
  }
  packers.scale_columns(panels.panel(index), panels.depth, width, factors.data());
}

}  // namespace

bool Pairing::suits(const Cpu& cpu, const Problem& problem, const Panels& shape, int64_t segment_depth) {
  if (!cpu.has_spare_adders || problem.plain_arithmetic || segment_depth % paired_chunk != 0) return false;
  // After a ReLU the panels stay as wide as the skipping of zeros wants them. Only AVX-512 has pairs for those.
  if (problem.sparse_input && cpu.isa != Isa::avx512) return false;
  // Packing a row costs about what pairs save on three panels, or on one with AVX-512.
  if (cpu.isa == Isa::avx512) return shape.depth >= 32 && shape.columns >= 6 * shape.lanes;
  return shape.depth >= 64 && shape.columns >= 10 * shape.lanes;
}

int64_t Pairing::width_for(const Cpu& cpu) { return int64_t{paired_leaves(cpu.isa).most_vectors} * cpu.gemm->lanes; }

int64_t Pairing::panels_taken(const Panels& shape) { return divide_up(shape.columns - shape.lanes, shape.width); }

Packing::Size Pairing::size_for(const Panels& shape) {
  const int64_t column_terms = panels_taken(shape) * stretch_count(shape) * shape.width;
  return {round_up(shape.columns, shape.lanes) + shape.depth + column_terms,
          static_cast<size_t>(1 + stretch_count(shape))};
}

void Pairing::prepare(Device& device, const Panels& panels, std::span<float> notes) {
  if (!panels.finite || panels.look_handmade()) return;
  const float typical_square = typical_square_of(paired_packers(device.cpu.isa), panels);
  if (typical_square < 0x1p-40F || typical_square > 0x1p40F) return;  // Fourth powers must not leave f32's range.
  notes[0] = typical_square;
  Pairing(device.cpu, panels, notes).measure(device.executor, panels, notes.subspan(1));
}

void Pairing::attach(Device& device, Panels& panels, std::span<const float> notes) {
  if (notes[0] == 0) return;
  panels.pairing = &device.weights.keep<Pairing>(device.cpu, panels, notes);
  panels.scales = panels.pairing->scales_;
}

Pairing::Pairing(const Cpu& cpu, const Panels& panels, std::span<const float> notes)
    : leaves_(paired_leaves(cpu.isa)),
      packers_(paired_packers(cpu.isa)),
      scales_(panels.data + panels.floats()),
      loudness_(scales_ + round_up(panels.columns, panels.lanes)),
      column_terms_(loudness_ + panels.depth) {
  const int64_t count = stretch_count(panels);
  for (int64_t i = 0; i < count; ++i) {
    const Interval depth = share_of(panels.depth, i, count, paired_chunk);
    stretches_.push_back({depth, &loudness_[depth.begin], notes[1 + i], notes[0]});
  }
}

void Pairing::measure(Executor& executor, const Panels& panels, std::span<float> energies) const {
  const int64_t count = std::ssize(stretches_);
  const float typical_square = stretches_.front().typical_square;
  parallel(executor, static_cast<double>(panels.floats()), panels.count(), [&](Interval share, int) {
    for (int64_t p = share.begin; p < share.end; ++p) {
      balance(packers_, panels, p, typical_square, &scales_[p * panels.width]);
      for (int64_t i = 0; i < count && p < panels_taken(panels); ++i) {
        const Interval depth = stretches_[i].depth;
        packers_.column_terms(panels.panel(p) + depth.begin * panels.width_of(p), depth.size(), panels.width_of(p),
                              &column_terms_[(p * count + i) * panels.width]);
      }
    }
  });
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t k = stretches_[i].depth.begin; k < stretches_[i].depth.end; ++k) {
      const float square = mean_square_of_row(panels, k) / typical_square;
      loudness_[k] = std::sqrt(square);
      energies[i] += square;
    }
  }
}

size_t Pairing::scratch_bytes(int64_t rows) const {
  const int64_t padded = round_up(rows, tile_rows());
  return Scratch::bytes_for<float>(padded * most_stretch) + Scratch::bytes_for<PairedTile>(padded / tile_rows());
}

void Pairing::multiply(const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                       std::byte* scratch) const {
  Scratch memory(scratch);
  auto* notes = memory.take<PairedTile>(divide_up(left.rows, tile_rows()));
  auto* tiles = memory.rest<float>();
  for (size_t i = 0; i < stretches_.size(); ++i) {
    const Interval depth = stretches_[i].depth;
    // The first stretch brings the bias and the residual, and each later one adds to the target.
    Finish part = finish;
    if (i > 0) {
      part.bias = nullptr;
      part.addend = finish.target;
      part.addend_pitch = finish.pitch;
    }
    if (depth.end < right.depth) part.has_low = part.has_high = false;
    packers_.pack_rows(left, stretches_[i], tiles, notes);
    for (int64_t p = panels.begin; p < panels.end; ++p) {
      const float* panel = right.panel(p) + depth.begin * right.width_of(p);
      const bool goes_deeper = p + 1 == panels.end && depth.end < right.depth;
      const float* next = goes_deeper ? right.panel(panels.begin) + depth.end * right.width
                                      : right.panel(p + 1) + (p + 1 < panels.end ? depth.begin * right.width : 0);
      leaves_.multiply({tiles, notes, left.rows, depth.size(), right.columns_of({p, p + 1}).size(), panel,
                        &column_terms_[(p * stretches_.size() + i) * right.width], next, part.at(0, p * right.width)});
    }
  }
}

}  // namespace sprat::cpu
