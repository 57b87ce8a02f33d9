#include "backends/cpu/multiply.hpp"

#include "backends/cpu/paired.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/sparse.hpp"
#include "backends/cpu/stretches.hpp"

namespace sprat::cpu {
namespace {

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
      for_stretches(left, most_floats / right.width, [&](const RowTable& stretch, int64_t position) {
        const bool last = position + stretch.segments * stretch.depth == right.depth;
        leaf({stretch, strip.panel + position * width, last ? strip.columns : width, position == 0 ? nullptr : sums,
              last ? strip.finish : Finish{sums, width}});
      });
    }
    strip.panel += right.depth * width;
    strip.finish.move(0, width);
  }
}

}  // namespace

int64_t tile_rows(const Cpu& cpu, const Panels& right) {
  return right.pairing != nullptr ? right.pairing->tile_rows() : cpu.gemm->of_width(right.width_of(0)).tile_rows;
}

size_t multiply_scratch_bytes(const Panels& right, int64_t rows) {
  const size_t own = right.pairing != nullptr ? right.pairing->scratch_bytes(rows) : sparse_scratch_bytes(right, rows);
  return std::max(Scratch::bytes_for<float>(rows * GemmLeaves::max_panel_vectors * right.lanes), own);
}

void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, Finish finish,
              std::byte* scratch) {
  finish.scales[0] = right.scales;
  const Interval whole{panels.begin, std::min(panels.end, right.columns / right.width)};
  if (right.pairing != nullptr && whole.size() > 0) {
    right.pairing->multiply(left, right, whole, finish, scratch);
    panels.begin = whole.end;
  } else if (multiply_if_sparse(cpu, left, right, whole, finish, scratch)) {
    panels.begin = whole.end;
  }
  multiply_dense(cpu, left, right, panels, finish, Scratch(scratch));
}

}  // namespace sprat::cpu
