// Matrix products of doubles and integers. Models have few, so the compiler's own vectors will do.

#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/nest.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t tile_rows = 4;

template <class T>
constexpr int64_t panel_columns = 128 / sizeof(T);

// Of a dense [rows, depth] and a panel [depth, panel_columns], of which only `columns` count.
template <class T>
void multiply_panel(const T* left, const T* panel, int64_t rows, int64_t depth, int64_t columns, T* to, int64_t pitch) {
  for (int64_t first = 0; first < rows; first += tile_rows) {
    std::array<std::array<T, panel_columns<T>>, tile_rows> sums{};
    std::array<const T*, tile_rows> lines;
    for (int64_t row = 0; row < tile_rows; ++row) lines[row] = left + std::min(first + row, rows - 1) * depth;
    // The sums stay in memory, so each visit adds several products.
    const auto add_products = [&](int64_t start, auto count) {
#pragma GCC unroll 1
      for (int64_t i = 0; i < panel_columns<T>; ++i) {
        for (int64_t row = 0; row < tile_rows; ++row) {
          T sum = sums[row][i];
          for (int64_t k = 0; k < count; ++k) sum += lines[row][start + k] * panel[(start + k) * panel_columns<T> + i];
          sums[row][i] = sum;
        }
      }
    };
    int64_t k = 0;
    for (; k + 4 <= depth; k += 4) add_products(k, std::integral_constant<int, 4>{});
    for (; k < depth; ++k) add_products(k, std::integral_constant<int, 1>{});
    for (int64_t row = 0; row < std::min(tile_rows, rows - first); ++row) {
      std::copy_n(sums[row].begin(), columns, to + (first + row) * pitch);
    }
  }
}

template <class T>
void bind_matmul(Binder& binder, Isa isa, const MatMul& op) {
  const View left = binder.input(0, all_axes(binder.facts()[0].rank()), Fit::dense);
  const View right = binder.input(1);
  const Extents& extents = binder.output_extents();
  const View output = binder.output(all_axes(extents.rank()), Fit::dense);
  const int64_t rows = extents.rbegin()[1];
  const int64_t columns = extents.back();
  const int64_t depth = left.extents.back();
  const int64_t down = right.strides.rbegin()[op.transpose_b ? 0 : 1];
  const int64_t across = right.strides.rbegin()[op.transpose_b ? 1 : 0];
  const auto matrices = [&](const View& view) {
    const Strided leading{between(view.extents, 0, view.rank() - 2), between(view.strides, 0, view.rank() - 2)};
    return leading.broadcast_to(between(extents, 0, extents.rank() - 2));
  };
  const Nest batches(std::array{matrices(left), matrices(right), matrices(output)}, all_axes(extents.rank() - 2));
  const int64_t panels = divide_up(columns, panel_columns<T>);

  const auto run_panel = [=, multiply = for_isa<multiply_panel<T>>(isa)](int64_t index, T* panel) {
    const Nest::Offsets at = batches.offsets(index / panels);
    const int64_t first = index % panels * panel_columns<T>;
    const int64_t count = std::min(panel_columns<T>, columns - first);
    for (int64_t k = 0; k < depth; ++k) {
      const T* from = right.data<T>() + at[1] + k * down + first * across;
      for (int64_t i = 0; i < panel_columns<T>; ++i) panel[k * panel_columns<T> + i] = i < count ? from[i * across] : 0;
    }
    multiply(left.data<T>() + at[0], panel, rows, depth, count, output.data<T>() + at[2] + first, columns);
  };
  const double flops = 2 * static_cast<double>(output.count()) * static_cast<double>(depth);
  binder.add({"plain matmul", flops, Scratch::bytes_for<T>(depth * panel_columns<T>), [=](const Workspace& workspace) {
                parallel(workspace.executor, flops / 8, batches.count() * panels, [&](Interval share, int thread) {
                  for (int64_t i = share.begin; i < share.end; ++i) {
                    run_panel(i, Scratch(workspace.scratch(thread)).rest<T>());
                  }
                });
              }});
}

Offer plain_matmul_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as<MatMul>();
  if (op == nullptr || problem.epilogue) return {};
  const auto step = [&](auto bind) {
    return Step{[bind, isa = device.cpu.isa, op = *op](Binder& binder) { bind(binder, isa, op); }};
  };
  // clang-format off
  switch (problem.output.element) {
    case Element::f64: return step(bind_matmul<double>);
    case Element::i32: case Element::u32: return step(bind_matmul<uint32_t>);  // Unsigned, so that overflow wraps.
    case Element::i64: case Element::u64: return step(bind_matmul<uint64_t>);
    default: return {};
  }
  // clang-format on
}

const Registered<Kernel> kernels{{"cpu-plain-matmul", plain_matmul_kernel}};

}  // namespace
}  // namespace sprat::cpu
