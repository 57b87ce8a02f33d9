// Products with narrow weights. A few rows multiply each weight as it is unpacked. For more, a stretch of a panel is
// widened into the cache, where the f32 product reads it.

#include "backends/cpu/gemm.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/ribbons.hpp"

namespace sprat::cpu {
namespace {

// Threads never divide so few, and the leaves for different numbers of rows round differently.
constexpr int64_t most_direct_rows = 8;

class NarrowTarget final : public OutputTarget<Epilogue> {
 public:
  NarrowTarget(const Cpu& cpu, const Ribbons& ribbons, const Panels& shape, int64_t rows, Epilogue epilogue)
      : OutputTarget(std::move(epilogue)),
        ribbons_(ribbons),
        leaves_(narrow_leaves(cpu.isa).of(ribbons.coding)),
        is_direct_(rows <= most_direct_rows) {
    // Over a few rows, the stores that widen it must hit L1. Over many, the sums must seldom be put aside.
    const int64_t bytes = rows <= 48 ? cpu.l1_bytes / 2 : cpu.l2_bytes / 8;
    const int64_t block_bytes = ribbons.first.block_depth * shape.width * int64_t{sizeof(float)};
    stretch_depth_ = std::max<int64_t>(bytes / block_bytes, 1) * ribbons.first.block_depth;
    if (!is_direct_) scratch_bytes = Scratch::bytes_for<float>(stretch_depth_ * shape.width);
  }

  void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                int64_t row, int64_t column, std::byte* scratch) const override {
    const Finish corner = finish.at(row, column);
    if (is_direct_) return multiply_directly(left, right.columns_of(panels), corner);
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      multiply_widened(cpu, left, right.columns_of({index, index + 1}), corner, Scratch(scratch));
    }
  }

 private:
  void multiply_directly(const RowTable& left, Interval columns, const Finish& finish) const {
    const int64_t lanes = ribbons_.lanes;
    Ribbon ribbon = ribbons_.part(columns.begin / lanes, {0, left.depth});
    const int64_t pitch = ribbons_.bytes_each;
    for (int64_t column = columns.begin; column < columns.end; column += lanes, ribbon.data += pitch) {
      for (int64_t row = 0; row < left.rows; row += NarrowLeaves::max_rows) {
        const int64_t rows = std::min<int64_t>(left.rows - row, NarrowLeaves::max_rows);
        leaves_.multiply[rows - 1](left.starts + row, ribbon, finish.at(row, column),
                                   std::min(lanes, columns.end - column));
      }
    }
  }

  // `columns` are those of one panel.
  void multiply_widened(const Cpu& cpu, const RowTable& left, Interval columns, const Finish& finish,
                        Scratch scratch) const {
    const int64_t lanes = ribbons_.lanes;
    const int64_t width = round_up(columns.size(), lanes);
    auto* panel = scratch.take<float>(stretch_depth_ * width);
    auto* sums = scratch.rest<float>();
    const int64_t next_panel = width / lanes * ribbons_.bytes_each;
    for (int64_t k = 0; k < left.depth; k += stretch_depth_) {
      const Interval depth{k, std::min(left.depth, k + stretch_depth_)};
      for (int64_t lane = 0; lane < width; lane += lanes) {
        leaves_.widen(ribbons_.part((columns.begin + lane) / lanes, depth), panel + lane, width, next_panel);
      }
      const bool is_last = depth.end == left.depth;
      cpu.gemm->of_width(width).multiply({{left.starts, left.rows, 1, depth.size(), k},
                                          panel,
                                          is_last ? columns.size() : width,
                                          k == 0 ? nullptr : sums,
                                          is_last ? finish.at(0, columns.begin) : Finish{sums, width}});
    }
  }

  Ribbons ribbons_;
  const NarrowLeaves::Coded& leaves_;
  bool is_direct_;
  int64_t stretch_depth_;
};

std::string precision_of(const NarrowMatMul& op, Element weights) {
  return text("f32, {} weights", is_narrow_float(weights) ? precision_name(weights) : text("{}-bit", op.bits));
}

Offer narrow_matmul_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<NarrowMatMul>();
  if (op == nullptr) return {};
  const size_t count = is_narrow_float(problem.inputs[1].element) ? 1 : 3;
  const Facts weights = problem.inputs.subspan(1, count);
  if (!std::ranges::all_of(weights, [](const Fact& input) { return input.constant && input.constant.count() > 0; })) {
    return Decline{"the weights vary or are empty"};
  }
  const auto bind = [&cpu = device.cpu, ribbons = pack_ribbons(device, *op, weights), program = problem.epilogue,
                     precision = precision_of(*op, weights[0].element)](Binder& binder) {
    // The driver only cuts the work by these panels.
    const PackedMatrices right{Panels::shaped(cpu, ribbons.first.depth, ribbons.columns), &ribbons.packing->buffer};
    std::unique_ptr<const GemmRows> left = matrix_rows(binder);
    Epilogue epilogue(cpu.isa, binder, program, {all_axes(binder.output_extents().rank())});
    auto target = std::make_unique<NarrowTarget>(cpu, ribbons, right.shape, left->rows, std::move(epilogue));
    Task task = gemm_task("narrow gemm", cpu, binder.threads(), std::move(left), right, std::move(target));
    task.precision = precision;
    binder.add(std::move(task));
  };
  return Step{bind, InputSet{(2U << count) - 2}};
}

const Registered<Kernel> kernels{{"cpu-narrow-matmul", narrow_matmul_kernel}};

}  // namespace
}  // namespace sprat::cpu
