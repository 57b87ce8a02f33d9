#include "backends/cpu/multiply.hpp"

#include "backends/cpu/paired.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t least_sparse_depth = 16;
constexpr int64_t most_sparse_depth = 1 << 20;  // Lists count in 32 bits.
constexpr int64_t entry_slack = 16;             // Lists are written a whole vector at a time.

// Calls `body(part of left, position in the whole depth)` on stretches of at most `most` of the depth.
// A stretch is part of one segment or, if `joins`, several whole ones.
template <class Body>
void for_stretches(const RowTable& left, int64_t most, bool joins, Body body) {
  if (joins && left.depth <= most) {
    const int64_t parts = divide_up(left.segments, most / std::max<int64_t>(left.depth, 1));
    for (int64_t part = 0; part < parts; ++part) {
      const Interval segments = share_of(left.segments, part, parts);
      body(RowTable{left.starts + segments.begin * left.rows, left.rows, segments.size(), left.depth, left.skip},
           segments.begin * left.depth);
    }
    return;
  }
  const int64_t parts = divide_up(left.depth, most);
  for (int64_t segment = 0; segment < left.segments; ++segment) {
    for (int64_t part = 0; part < parts; ++part) {
      const Interval stretch = share_of(left.depth, part, parts, 8);
      body(RowTable{left.starts + segment * left.rows, left.rows, 1, stretch.size(), left.skip + stretch.begin},
           segment * left.depth + stretch.begin);
    }
  }
}

void multiply_dense(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                    Scratch scratch) {
  if (panels.size() <= 0) return;
  // A stretch of the panel, and the next that is being fetched, must leave most of L2 to the rows.
  const int64_t most_floats = cpu.l2_bytes / 8 / static_cast<int64_t>(sizeof(float));
  auto* sums = scratch.take<float>(left.rows * right.width);
  auto leaf = cpu.gemm->of_width(right.width).multiply;
  Strip strip{left, right.panel(panels.begin), right.width, nullptr, finish.at(0, panels.begin * right.width)};
  for (int64_t index = panels.begin; index < panels.end; ++index) {
    int64_t width = right.width;
    if ((index + 1) * width > right.columns) {
      strip.columns = right.columns - index * width;
      width = right.width_of(index);
      leaf = cpu.gemm->of_width(width).multiply;
    }
    if (right.depth * right.width <= most_floats) {
      leaf(strip);
    } else {
      for_stretches(left, most_floats / right.width, true, [&](const RowTable& stretch, int64_t position) {
        const bool last = position + stretch.segments * stretch.depth == right.depth;
        leaf({stretch, strip.panel + position * width, last ? strip.columns : width, position == 0 ? nullptr : sums,
              last ? strip.finish : Finish{sums, width}});
      });
    }
    strip.panel += right.depth * width;
    strip.finish.move(0, width);
  }
}

// A few rows only stream the weights, and more streams bring more bandwidth. Many rows read them again from L1, where
// narrower groups leave room for longer stretches.
int64_t sparse_groups(const RowTable& left, const Panels& right, int64_t panels) {
  const int64_t vectors = left.rows < SparseStrip::few_rows ? GemmLeaves::max_sparse_vectors : 9;
  return divide_up(panels, vectors * right.lanes / right.width);
}

// Takes whole panels only.
void multiply_sparse(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                     Scratch scratch) {
  const int64_t most_columns = GemmLeaves::max_sparse_vectors * right.lanes;
  const int64_t groups = sparse_groups(left, right, panels.size());
  const int64_t group_bytes = divide_up(panels.size(), groups) * right.width * static_cast<int64_t>(sizeof(float));
  const int64_t most_depth =
      left.rows == 1 ? left.depth : std::max(least_sparse_depth, cpu.l1_bytes * 3 / 4 / group_bytes / 8 * 8);

  auto* sums = scratch.take<float>(left.rows * most_columns);
  const Entries entries{scratch.take<float>(left.rows * right.depth + entry_slack),
                        scratch.take<int32_t>(left.rows * right.depth + entry_slack), scratch.rest<int32_t>() + 1};
  entries.ends[-1] = 0;
  Entries lists = entries;
  for_stretches(left, most_depth, false, [&](const RowTable& stretch, int64_t) {
    cpu.gemm->list_entries(stretch, static_cast<int32_t>(right.width), lists);
    lists.ends += left.rows;
  });

  for (int64_t g = 0; g < groups; ++g) {
    const Interval group = share_of(panels.size(), g, groups);
    const int64_t first = panels.begin + group.begin;
    const auto leaf = cpu.gemm->of_width(right.width).multiply_sparse[group.size() - 1];
    lists = entries;
    for_stretches(left, most_depth, false, [&](const RowTable& stretch, int64_t position) {
      const bool last = position + stretch.depth == right.depth;
      leaf({lists, left.rows, right.panel(first) + position * right.width, right.depth * right.width,
            stretch.depth * right.width, position == 0 ? nullptr : sums,
            last ? finish.at(0, first * right.width) : Finish{sums, group.size() * right.width}});
      lists.ends += left.rows;
    });
  }
}

// From a sample, scattered by steps that share no factor with common sizes.
double share_of_nonzeros(const RowTable& left) {
  constexpr int samples = 48;
  constexpr int enough_to_be_dense = 12;
  const auto scattered = [](uint32_t phase, int64_t size) { return (phase * static_cast<uint64_t>(size)) >> 32; };
  int nonzeros = 0;
  for (uint32_t i = 1; i <= samples; ++i) {
    const float* start = left.starts[scattered(i * 0x9E3779B9U, left.rows * left.segments)] + left.skip;
    nonzeros += static_cast<int>(start[scattered(i * 0x6A09E667U, left.depth)] != 0);
    if (i == enough_to_be_dense && nonzeros == i) return 1;
  }
  return static_cast<double>(nonzeros) / samples;
}

bool may_list(const Panels& right) {
  return right.finite && right.width > right.lanes && right.depth <= most_sparse_depth;
}

// Compares cycles for one step of the depth. With a row or two, tiles wait on latency, and lists win even without
// zeros.
bool lists_are_faster(const RowTable& left, const Panels& right, int64_t panels) {
  const int64_t panel_vectors = right.width / right.lanes;
  if (!may_list(right) || panels < 2 || left.depth < least_sparse_depth) return false;
  const auto rows = static_cast<double>(left.rows);
  const auto vectors = static_cast<double>(panels * panel_vectors);
  const auto groups = static_cast<double>(sparse_groups(left, right, panels));
  const double tiled = std::max(0.55 * rows * vectors, 4.0 * static_cast<double>(panels));
  const double listing = 5.0 / static_cast<double>(right.lanes);
  const double restarts = 24 * groups / static_cast<double>(std::min<int64_t>(left.depth, 96));
  const double each_entry = std::max(0.8 * vectors, 4 * groups);
  const double break_even = (tiled / rows - listing - restarts) / each_entry;
  return break_even >= 1 || (break_even > 0.15 && share_of_nonzeros(left) < break_even);
}

}  // namespace

int64_t tile_rows(const Cpu& cpu, const Panels& right) {
  return right.pairing != nullptr ? right.pairing->tile_rows() : cpu.gemm->of_width(right.width_of(0)).tile_rows;
}

size_t multiply_scratch_bytes(const Panels& right, int64_t rows) {
  const size_t sums = Scratch::bytes_for<float>(rows * GemmLeaves::max_sparse_vectors * right.lanes);
  if (right.pairing != nullptr) return std::max(sums, right.pairing->scratch_bytes(rows));
  if (!may_list(right)) return sums;
  const int64_t most_lists = rows * divide_up(right.depth, least_sparse_depth / 2);
  return sums + 2 * Scratch::bytes_for<float>(rows * right.depth + entry_slack) +
         Scratch::bytes_for<int32_t>(most_lists + 1);
}

void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, Finish finish,
              std::byte* scratch) {
  finish.scales[0] = right.scales;
  const Interval whole{panels.begin, std::min(panels.end, right.columns / right.width)};
  if (right.pairing != nullptr && whole.size() > 0) {
    right.pairing->multiply(left, right, whole, finish, scratch);
    panels.begin = whole.end;
  } else if (lists_are_faster(left, right, whole.size())) {
    multiply_sparse(cpu, left, right, whole, finish, Scratch(scratch));
    panels.begin = whole.end;
  }
  multiply_dense(cpu, left, right, panels, finish, Scratch(scratch));
}

}  // namespace sprat::cpu
