#include "backends/cpu/multiply.hpp"

#include "backends/cpu/bfloat.hpp"
#include "backends/cpu/paired.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/sparse.hpp"
#include "backends/cpu/stretches.hpp"
#include "ops/quantized/integer_products.hpp"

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
  if (right.is_bfloat) return bfloat_scratch_bytes(right, rows);
  const bool may_list = right.pairing == nullptr || right.meets_zeros;
  return std::max({Scratch::bytes_for<float>(rows * GemmLeaves::max_panel_vectors * right.lanes),
                   right.pairing != nullptr ? right.pairing->scratch_bytes(rows) : 0,
                   may_list ? sparse_scratch_bytes(right, rows) : 0});
}

void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, Finish finish,
              std::byte* scratch) {
  if (right.is_bfloat) return multiply_bfloats(cpu, left, right, panels, finish, scratch);
  finish.scales[0] = right.scales;
  const Interval whole{panels.begin, std::min(panels.end, right.columns / right.width)};
  const Interval paired{panels.begin,
                        right.pairing != nullptr ? std::min(panels.end, Pairing::panels_taken(right)) : 0};
  if (paired.size() > 0) {
    right.pairing->multiply(left, right, paired, finish, scratch);
    panels.begin = paired.end;
  } else if (multiply_if_sparse(cpu, left, right, whole, finish, scratch)) {
    panels.begin = whole.end;
  }
  multiply_dense(cpu, left, right, panels, finish, Scratch(scratch));
}

NearMultiplier::NearMultiplier(const Cpu& cpu, const Panels& shape) : cpu_(cpu), offsets_(shape.depth) {
  for (int64_t k = 0; k < shape.depth; ++k) offsets_[k] = static_cast<int32_t>(k * shape.width);
}

size_t NearMultiplier::scratch_bytes(const Panels& shape, int64_t rows) {
  return Scratch::bytes_for<float*>(rows) + multiply_scratch_bytes(shape, rows);
}

void NearMultiplier::multiply(const float* left, int64_t pitch, int64_t rows, const Panels& right, Interval panels,
                              const Finish& finish, std::byte* scratch) const {
  if (rows <= GemmLeaves::max_sparse_rows) {
    const GemmLeaves::SparseLeaves& leaves = cpu_.gemm->of_width(right.width).multiply_sparse[rows - 1];
    const int64_t most = std::ranges::find(leaves, nullptr) - leaves.begin();
    std::array<int32_t, 2> ends{0, static_cast<int32_t>(right.depth)};
    // These leaves only read the lists.
    const Lists lists{const_cast<int32_t*>(offsets_.data()), const_cast<float*>(left), pitch, &ends[1]};
    const int64_t end = std::min(panels.end, right.columns / right.width);
    while (most > 0 && panels.begin < end) {
      const int64_t count = divide_up(end - panels.begin, divide_up(end - panels.begin, most));
      leaves[count - 1]({lists, rows, right.panel(panels.begin), right.depth * right.width, 0, nullptr, nullptr,
                         finish.at(0, panels.begin * right.width)});
      panels.begin += count;
    }
  }
  Scratch memory(scratch);
  const RowTable table = rows_of(left, pitch, rows, right.depth, memory.take<const float*>(rows));
  multiply_dense(cpu_, table, right, panels, finish, memory);
}

void multiply_integers(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, Finish finish,
                       std::byte* scratch) {
  constexpr int64_t most_terms = IntegerSums::exact_terms / 8 * 8;  // Stretches are cut at multiples of 8.
  auto* sums = Scratch(scratch).rest<float>();
  for (int64_t index = panels.begin; index < panels.end; ++index) {
    const Interval columns = right.columns_of({index, index + 1});
    const int64_t width = right.width_of(index);
    for_stretches(left, most_terms, [&](const RowTable& stretch, int64_t position) {
      cpu.gemm->of_width(width).multiply(
          {stretch, right.panel(index) + position * width, width, nullptr, {sums, width}});
      for (int64_t row = 0; row < left.rows; ++row) {
        auto* totals = reinterpret_cast<uint32_t*>(finish.at(row, columns.begin).target);
        const float* parts = sums + row * width;
        for (int64_t i = 0; i < columns.size(); ++i) {
          totals[i] = (position == 0 ? 0 : totals[i]) + convert<int32_t>(parts[i]);
        }
      }
    });
  }
}

}  // namespace sprat::cpu
