#include "backends/cpu/panels.hpp"

#include <atomic>
#include <bit>
#include <cmath>

#include "backends/cpu/bfloat.hpp"
#include "backends/cpu/copy.hpp"
#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/paired.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/gemm.hpp"
#include "backends/nest.hpp"
#include "ops/pointwise/subnormals.hpp"

namespace sprat::cpu {
namespace {

// For one row and one step of the depth. Multipliers or load ports set the pace; streaming the row and, more so, the
// panel from L2 adds a little.
double panel_cost(const GemmLeaves& leaves, int64_t vectors) {
  const auto products = static_cast<double>(vectors);
  const double panel_loads = products / leaves.widths[vectors - 1].tile_rows;
  return std::max(products, 1 + panel_loads) + 0.05 + 0.25 * panel_loads;
}

struct Survey {
  bool all_finite;
  bool has_subnormals;  // If they are f32.
};

Survey survey(const float* values, int64_t count, bool is_bfloat) {
  // Adding 1 to an exponent that is all ones carries into its sign.
  const uint32_t exponents = is_bfloat ? 0x7F807F80 : 0x7F800000;
  const uint32_t ones = exponents & 0x00800080;
  uint32_t carries = 0;
  uint32_t least_less_one = ~0U;  // Of the magnitudes, so that zeros wrap round to the top.
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<uint32_t>(values[i]);
    carries |= (bits & exponents) + ones;
    least_less_one = std::min(least_less_one, (bits & 0x7FFFFFFF) - 1);
  }
  return {(carries & 0x80008000) == 0, least_less_one < 0x007FFFFF};
}

// Packing, cut along the source's outer axis so that each piece reads one compact region of it.
class Packer {
 public:
  Packer(const Cpu& cpu, const Strided& layout, const Problem* problem, bool may_round = false)
      : matrices_(std::span(&layout, 1), all_axes(layout.rank() - 3)),
        segments_(loop(layout, 3)),
        depth_(loop(layout, 2)),
        columns_(loop(layout, 1)),
        shape_(Panels::shaped(cpu, segments_.count * depth_.count, columns_.count)),
        cuts_depth_(segments_.count == 1 && depth_.strides[0] > columns_.strides[0]) {
    // A pixel is rounded once for each tap, which one vector of columns does not repay.
    const bool is_thin = segments_.count > 1 && shape_.columns <= shape_.lanes;
    shape_.is_bfloat = may_round && shape_.depth >= least_bfloat_depth && !is_thin;
    pairs_ = !shape_.is_bfloat && problem != nullptr && matrices_.count() == 1 &&
             Pairing::suits(cpu, *problem, shape_, depth_.count);
    if (pairs_ && !problem->sparse_input) shape_.width = Pairing::width_for(cpu);
  }

  const Panels& shape() const { return shape_; }
  bool pairs() const { return pairs_; }
  int64_t floats() const { return matrices_.count() * shape_.floats(); }
  int64_t pieces() const { return matrices_.count() * pieces_a_matrix(); }

  // Calls `filled(values, count)` on all that it wrote.
  template <class Filled>
  void pack(int64_t piece, const std::byte* source, const PackedMatrices& target, Filled filled) const {
    const int64_t matrix = piece / pieces_a_matrix();
    const int64_t cut = piece % pieces_a_matrix();
    const Interval rows = cuts_depth_ ? Interval{cut * rows_a_piece, std::min(depth_.count, (cut + 1) * rows_a_piece)}
                                      : Interval{0, depth_.count};
    const Interval panels = cuts_depth_ ? Interval{0, shape_.count()} : Interval{cut, cut + 1};
    const Panels packed = target[matrix];
    for (int64_t p = panels.begin; p < panels.end; ++p) {
      const Panels panel = packed.part(p, {0, packed.depth});
      const int64_t offset = matrices_.offsets(matrix)[0] + p * shape_.width * columns_.strides[0];
      fill_panel(panel, rows, source + offset * float_bytes);
      const Interval stored{panel.stored(rows.begin + 1) - 1,
                            panel.stored((segments_.count - 1) * depth_.count + rows.end)};
      filled(panel.data + stored.begin * panel.width_of(0), stored.size() * panel.width_of(0));
    }
  }

 private:
  static constexpr int64_t rows_a_piece = 16;
  static constexpr int64_t tile_floats = 6144;
  static constexpr int64_t float_bytes = sizeof(float);

  // These rows of each segment.
  void fill_panel(const Panels& panel, Interval rows, const std::byte* source) const {
    const auto fill_segments = [&](Interval some, const std::byte* first, int64_t segment_stride, int64_t row_stride,
                                   int64_t column_stride) {
      for (int64_t segment = 0; segment < segments_.count; ++segment) {
        panel.fill(some.shifted(segment * depth_.count), {0, 1}, first + segment * segment_stride * float_bytes,
                   row_stride, column_stride);
      }
    };
    const auto start_of = [&](int64_t row) { return source + row * depth_.strides[0] * float_bytes; };
    const int64_t taps = segments_.count;
    const int64_t tile_rows = tile_floats / (taps * panel.columns);
    const bool is_filter = taps > 1 && segments_.strides[0] == 1 && depth_.strides[0] == taps;
    if (!is_filter || tile_rows == 0 || panel.is_bfloat) {  // Rows of bf16 must be filled in order.
      return fill_segments(rows, start_of(rows.begin), segments_.strides[0], depth_.strides[0], columns_.strides[0]);
    }
    // A filter's taps lie innermost, so only a run of whole filters is contiguous, as a fast transposition needs.
    std::array<float, tile_floats> floats;
    auto* tile = reinterpret_cast<std::byte*>(floats.data());
    for (int64_t row = rows.begin; row < rows.end; row += tile_rows) {
      const Interval some{row, std::min(rows.end, row + tile_rows)};
      copy_plane({start_of(row), 1, columns_.strides[0], tile, panel.columns, 1, some.size() * taps, panel.columns},
                 float_bytes);
      fill_segments(some, tile, panel.columns, taps * panel.columns, 1);
    }
  }

  static Nest::Loop loop(const Strided& layout, int from_end) {
    return {layout.extents[layout.rank() - from_end], {layout.strides[layout.rank() - from_end]}};
  }
  int64_t pieces_a_matrix() const { return cuts_depth_ ? divide_up(depth_.count, rows_a_piece) : shape_.count(); }

  Nest matrices_;
  Nest::Loop segments_;
  Nest::Loop depth_;
  Nest::Loop columns_;
  Panels shape_;
  bool cuts_depth_;
  bool pairs_;
};

// Whether all of it is finite.
bool pack_whole(Device& device, const Packer& packer, const Tensor& constant, float* floats) {
  const Buffer buffer{reinterpret_cast<std::byte*>(floats)};
  std::atomic<bool> finite = true;
  const bool clears = !packer.shape().is_bfloat && !is_faint(constant);  // Rounding to bf16 has done so.
  const auto check = [&](float* values, int64_t count) {
    const Survey found = for_isa<survey>(device.cpu.isa)(values, count, packer.shape().is_bfloat);
    if (clears && found.has_subnormals) clear_subnormals({values, values + count});
    if (!found.all_finite) finite = false;
  };
  parallel(device.executor, static_cast<double>(packer.floats()), packer.pieces(), [&](Interval pieces, int) {
    for (int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
      packer.pack(piece, constant.bytes(), {packer.shape(), &buffer}, check);
      constant.evict(constant.byte_size() / packer.pieces());
    }
  });
  return finite;
}

}  // namespace

Panels Panels::shaped(const Cpu& cpu, int64_t depth, int64_t columns) {
  const GemmLeaves& leaves = *cpu.gemm;
  const int64_t vectors = divide_up(columns, leaves.lanes);
  const auto cost = [&](int64_t each) {
    return static_cast<double>(vectors / each) * panel_cost(leaves, each) +
           (vectors % each == 0 ? 0 : panel_cost(leaves, vectors % each));
  };
  int64_t best = 1;
  for (int64_t each = 2; each <= GemmLeaves::max_panel_vectors && leaves.widths[each - 1].tile_rows > 0; ++each) {
    // The widest are all but as fast as the best. With no odd one at the end, all can skip zeros and be shared evenly.
    const bool widest_fit = each == GemmLeaves::max_panel_vectors && vectors % each == 0;
    if (cost(each) < cost(best) || widest_fit) best = each;
  }
  return {.depth = depth, .columns = columns, .width = best * leaves.lanes, .lanes = leaves.lanes};
}

bool Panels::look_handmade() const {
  constexpr int64_t count = 128;
  const int64_t sampled_columns = columns_of({0, 1}).size();
  const int64_t available = depth * sampled_columns;
  std::array<float, count> room{};
  const std::span sample = std::span(room).first(std::min(count, available));
  for (int64_t i = 0; i < std::ssize(sample); ++i) {
    const int64_t position =
        available <= count ? i : std::min(available - 1, i * (available / count) + i % (available / count));
    sample[i] = data[position / sampled_columns * width_of(0) + position % sampled_columns];
  }
  if (std::ranges::all_of(sample, [](float weight) { return weight == std::floor(weight); })) return true;
  std::ranges::sort(sample);
  return std::ranges::unique(sample).size() > sample.size() * 2 / 3;
}

void Panels::fill(Interval rows, Interval panels, const std::byte* source, int64_t row_stride,
                  int64_t column_stride) const {
  for (int64_t index = panels.begin; index < panels.end; ++index) {
    if (is_bfloat) {
      fill_bfloats(*this, index, rows, source, row_stride, column_stride);
      continue;
    }
    const Interval used = columns_of({index, index + 1});
    const int64_t pitch = width_of(index);
    float* target = panel(index) + rows.begin * pitch;
    if (used.size() < pitch) std::fill_n(target, rows.size() * pitch, 0.0F);
    copy_plane({source + used.begin * column_stride * static_cast<int64_t>(sizeof(float)), row_stride, column_stride,
                reinterpret_cast<std::byte*>(target), pitch, 1, rows.size(), used.size()},
               sizeof(float));
  }
}

PackedMatrices pack_constant(Device& device, const Tensor& constant, const Strided& layout, const Problem* problem) {
  const Packer packer(device.cpu, layout, problem, problem != nullptr && may_use_bfloat(device, *problem));
  // The first note says whether all are finite. A pairing's floats and notes follow.
  const Packing::Size pairing = packer.pairs() ? Pairing::size_for(packer.shape()) : Packing::Size();
  const auto fill = [&](float* floats, std::span<float> notes) {
    Panels panels = packer.shape().at(floats);
    panels.finite = pack_whole(device, packer, constant, floats);
    notes[0] = panels.finite ? 1 : 0;
    if (packer.pairs()) Pairing::prepare(device, panels, notes.subspan(1));
  };
  const std::string format =
      text("{}{} of {} from {} {}", packer.shape().is_bfloat ? "bf16 " : "", packer.pairs() ? "pairs" : "panels",
           packer.shape().width, layout.extents, layout.strides);
  const Packing& packing =
      device.weights.pack(constant, format, {packer.floats() + pairing.floats, 1 + pairing.notes}, fill);

  Panels shape = packer.shape().at(packing.floats.data<float>());
  shape.finite = packing.notes[0] != 0;
  shape.meets_zeros = problem != nullptr && problem->sparse_input;
  if (packer.pairs()) Pairing::attach(device, shape, std::span(packing.notes).subspan(1));
  return {shape, &packing.buffer};
}

PackedMatrices pack_each_run(const Cpu& cpu, Binder& binder, const View& layout) {
  const Packer packer(cpu, layout, nullptr);
  const PackedMatrices packed{packer.shape(), binder.floats({packer.floats()}).buffer};
  binder.add({.kernel = "pack", .run = [=](const Workspace& workspace) {
                const double cycles = 0.5 * static_cast<double>(packer.floats());
                parallel(workspace.executor, cycles, packer.pieces(), [&](Interval pieces, int) {
                  for (int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
                    packer.pack(piece, layout.bytes(), packed, [](const float*, int64_t) {});
                  }
                });
              }});
  return packed;
}

}  // namespace sprat::cpu
