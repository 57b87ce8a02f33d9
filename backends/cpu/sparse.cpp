#include "backends/cpu/sparse.hpp"

#include <algorithm>

#include "backends/cpu/parallel.hpp"
#include "backends/cpu/stretches.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t least_depth = 8;
constexpr int64_t most_depth = 1 << 20;  // Lists count in 32 bits.
constexpr int64_t list_slack = 16;       // Lists are written a whole vector at a time.
constexpr int64_t most_tile_rows = GemmLeaves::max_sparse_rows;

bool may_list(const Panels& right) { return right.finite && right.width > right.lanes && right.depth <= most_depth; }

int64_t sums_floats(const Panels& right, int64_t rows) {
  return round_up(rows, most_tile_rows) * GemmLeaves::max_sparse_vectors * right.lanes;
}

// A tile is a row or two of a group of panels.
struct Tiling {
  Tiling(const Cpu& cpu, const RowTable& left, const Panels& right, int64_t panels)
      : vectors(panels * right.width / right.lanes),
        rows(std::min(left.rows, most_tile_rows)),
        leaves(cpu.gemm->of_width(right.width).multiply_sparse.at(rows - 1)),
        groups(divide_up(panels, std::ranges::find(leaves, nullptr) - leaves.begin())) {}

  int64_t vectors;  // Of all groups.

  int64_t rows;
  const GemmLeaves::SparseLeaves& leaves;
  int64_t groups;
};

// Compares cycles for one tile and one step of the depth. With a row or two, dense tiles wait on latency, and lists win
// even without zeros.
bool is_faster(const RowTable& left, const Panels& right, int64_t panels, const Tiling& tiling) {
  const auto rows = static_cast<double>(tiling.rows);
  const auto vectors = static_cast<double>(tiling.vectors);
  const auto groups = static_cast<double>(tiling.groups);
  const double dense = std::max(0.55 * static_cast<double>(left.rows) * vectors, 4.0 * static_cast<double>(panels)) /
                       static_cast<double>(divide_up(left.rows, tiling.rows));
  const double listing = 1.6 * (1 + rows) / static_cast<double>(right.lanes);
  const double restarts = 24 * groups / static_cast<double>(std::min<int64_t>(right.depth, 128));
  const double each_entry = std::max({0.64 * rows * vectors, 0.8 * vectors, 4.2 * groups});
  const double break_even = (dense - listing - restarts) / each_entry;
  if (break_even >= 1) return true;
  return right.meets_zeros && break_even > 0.4 && share_listed(left, tiling.rows) < break_even;
}

}  // namespace

double share_listed(const RowTable& left, int64_t tile_rows, int64_t round) {
  constexpr int samples = 32;
  int listed = 0;
  for (int64_t i = round * samples + 1; i <= (round + 1) * samples; ++i) {
    const float* const* starts =
        left.starts + scattered(i, left.segments) * left.rows + scattered(i * 37, left.rows - tile_rows + 1);
    const int64_t k = left.skip + scattered(i * 101, left.depth);
    bool any = false;
    for (int64_t row = 0; row < tile_rows; ++row) any |= starts[row][k] != 0;
    listed += static_cast<int>(any);
  }
  return static_cast<double>(listed) / samples;
}

size_t sparse_scratch_bytes(const Panels& right, int64_t rows) {
  if (!may_list(right)) return 0;
  const int64_t padded = round_up(rows, most_tile_rows);
  return Scratch::bytes_for<float>(sums_floats(right, rows)) +
         2 * Scratch::bytes_for<float>(padded * right.depth + most_tile_rows * list_slack) +
         Scratch::bytes_for<int32_t>(rows * divide_up(right.depth, least_depth / 2) + 1);
}

bool multiply_if_sparse(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels,
                        const Finish& finish, std::byte* memory) {
  if (!may_list(right) || panels.size() <= 0 || left.depth < least_depth) return false;
  if (!right.meets_zeros && left.rows > 2 * most_tile_rows) return false;
  const Tiling tiling(cpu, left, right, panels.size());
  if (!is_faster(left, right, panels.size(), tiling)) return false;

  // One tile only streams the weights. Others read them again, from L1.
  const int64_t tiles = divide_up(left.rows, tiling.rows);
  const int64_t group_bytes = divide_up(panels.size(), tiling.groups) * right.width * int64_t{sizeof(float)};
  const int64_t stretch_depth =
      tiles == 1 ? right.depth : std::max(2 * least_depth, cpu.l1_bytes * 3 / 4 / group_bytes / 8 * 8);
  Scratch scratch(memory);
  auto* sums = scratch.take<float>(sums_floats(right, left.rows));
  const int64_t most_entries = tiles * right.depth + list_slack;
  const Lists all{scratch.take<int32_t>(most_entries), scratch.take<float>(tiling.rows * most_entries), most_entries,
                  scratch.rest<int32_t>() + 1};
  all.ends[-1] = 0;

  Lists lists = all;
  for_stretches(left, stretch_depth, [&](const RowTable& stretch, int64_t) {
    cpu.gemm->list.at(tiling.rows - 1)(stretch, static_cast<int32_t>(right.width), lists);
    lists.ends += tiles;
  });
  for (int64_t g = 0; g < tiling.groups; ++g) {
    const Interval group = share_of(panels.size(), g, tiling.groups).shifted(panels.begin);
    const auto leaf = tiling.leaves.at(group.size() - 1);
    SparseStrip strip{.left = all,
                      .rows = left.rows,
                      .panel_pitch = right.depth * right.width,
                      .finish = finish.at(0, group.begin * right.width)};
    for_stretches(left, stretch_depth, [&](const RowTable& stretch, int64_t position) {
      const int64_t depth = stretch.segments * stretch.depth;
      strip.panel = right.panel(group.begin) + position * right.width;
      strip.stretch_floats = depth * right.width;
      strip.earlier_sums = position == 0 ? nullptr : sums;
      strip.unfinished_sums = position + depth == right.depth ? nullptr : sums;
      leaf(strip);
      strip.left.ends += tiles;
    });
  }
  return true;
}

}  // namespace sprat::cpu
