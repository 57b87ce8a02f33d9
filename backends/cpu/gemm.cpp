#include "backends/cpu/gemm.hpp"

#include <numeric>

#include "backends/cpu/amx.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/sparse.hpp"
#include "backends/cpu/sweep.hpp"

namespace sprat::cpu {
namespace {

// Weights that stay in L2 are swept once for every few rows, which then stay in L1. Others are fetched for as many
// rows as L2 can hold meanwhile.
constexpr int64_t rows_for_near_weights = 48;
constexpr int64_t rows_for_far_weights = 130;
constexpr int64_t least_rows_for_far_weights = 60;
// Cores with AVX-512 read rows from L2 fast enough, and finish a small block too soon to pay for setting it up.
constexpr int64_t wide_rows_for_near_weights = 168;
// With fewer, a last tile that is not full wastes what pairs gain.
constexpr int64_t least_paired_rows = 16;
// How many weights can be fetched for the cost of passing one activation between cores.
constexpr int64_t weights_an_activation = 6;

class MatrixTarget final : public OutputTarget<Epilogue> {
 public:
  using OutputTarget::OutputTarget;

  void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                int64_t row, int64_t column, std::byte* scratch) const override {
    const auto product_of = output().holds_integers() ? multiply_integers : cpu::multiply;
    product_of(cpu, left, right, panels, finish.at(row, column), scratch);
  }
};

class Gemm final : public Sweep {
 public:
  Gemm(const Cpu& cpu, std::unique_ptr<const GemmRows> left, const PackedMatrices& right,
       std::unique_ptr<const GemmTarget> sums)
      : cpu_(cpu), left_(std::move(left)), right_(right), sums_(std::move(sums)) {
    Panels& shape = right_.shape;
    if (left_->rows < least_paired_rows) shape.pairing = nullptr;
    tile_rows_ = tile_rows(cpu, shape);

    const bool weights_stay = weights() * static_cast<int64_t>(sizeof(float)) <= cpu.l2_bytes / 4;
    const int64_t near_rows = cpu.isa == Isa::avx512 ? wide_rows_for_near_weights : rows_for_near_weights;
    block_rows_ = round_up(std::min(left_->rows, weights_stay ? near_rows : rows_for_far_weights), tile_rows_);
    // Pairs even out their own tiles.
    row_grain_ = shape.pairing != nullptr && left_->rows >= 2 * least_rows_for_far_weights ? 1 : tile_rows_;
    least_rows = weights_stay ? 2 * tile_rows_ : least_rows_for_far_weights;

    const auto outputs = static_cast<double>(left_->batches * left_->rows * left_->groups * shape.columns);
    const double reading = static_cast<double>(left_->batches * weights()) / 8;
    cycles =
        std::max(flops() / 4 / static_cast<double>(shape.lanes), reading) + outputs * (0.2 + sums_->cycles_an_element);
    source = left_->matrix;
    if (chooses_by_zeros()) source.buffer = nullptr;
    target = sums_->matrix;
  }

  double flops() const {
    return 2 * static_cast<double>(left_->batches * left_->rows) *
           static_cast<double>(left_->groups * right_.shape.columns * right_.shape.depth);
  }
  size_t scratch_bytes() const {
    return Scratch::bytes_for<float*>(block_rows_ * left_->segments) +
           Scratch::bytes_for<float>(block_rows_ * left_->room_floats) +
           Scratch::bytes_for<float>(block_rows_ * sums_->room_floats) +
           multiply_scratch_bytes(right_.shape, block_rows_) + sums_->scratch_bytes;
  }

  Interval reads(Interval rows) const override { return left_->reads(rows); }
  void run(Interval rows, Ends ends, std::byte* scratch) const override {
    multiply_rows(0, rows, {0, panels()}, ends, Scratch(scratch));
  }

  // Threads that share out the rows find them in their own caches, where the last step left them, but each reads all
  // the weights. With few rows and many weights they share out the panels instead.
  void share_among(int threads) {
    const Panels& shape = right_.shape;
    const int64_t rows = left_->rows;
    const int64_t tiles = divide_up(rows, tile_rows_);
    const int64_t wanted = divide_up(parts_for(cycles, left_->batches * tiles * panels(), threads), left_->batches);
    const int64_t busy = std::min<int64_t>(wanted, threads);
    // Activations that overflow those caches are in none of them.
    const int64_t cached = threads * cpu_.l2_bytes / 2 / static_cast<int64_t>(sizeof(float));
    const int64_t activations = std::min(rows * (shape.depth / left_->segments + shape.columns), cached);
    const bool has_light_weights = shape.floats() <= weights_an_activation * activations;
    const int64_t thread_rows = has_light_weights ? 2 * tile_rows_ : least_rows;
    // A chain may cut the rows as finely as this task would alone.
    least_rows = std::min(least_rows, std::max(thread_rows, rows / threads));
    row_parts_ = std::clamp<int64_t>(rows / thread_rows, 1, busy);
    while (busy % row_parts_ != 0) --row_parts_;
    const int64_t grain = sums_->column_grain;
    const bool may_share = left_->groups == 1 || grain == 1;
    panel_grain_ = may_share ? grain / std::gcd(grain, shape.width) : panels();
    panel_parts_ = std::min(divide_up(panels(), panel_grain_), busy / row_parts_);
    // More parts let a thread that is ahead help one that is held up.
    if (row_parts_ == busy) row_parts_ *= std::clamp<int64_t>(rows / block_rows_ / busy, 1, wanted / busy);
  }

  void run(const Workspace& workspace) const {
    const auto multiply_part = [&](int64_t part, int thread) {
      const int64_t band = part / panel_parts_;
      multiply_rows(band / row_parts_, share_of(left_->rows, band % row_parts_, row_parts_, row_grain_),
                    share_of(panels(), part % panel_parts_, panel_parts_, panel_grain_), {},
                    Scratch(workspace.scratch(thread)));
    };
    parallel(workspace.executor, cycles, left_->batches * row_parts_ * panel_parts_, [&](Interval parts, int thread) {
      for (int64_t part = parts.begin; part < parts.end; ++part) multiply_part(part, thread);
    });
  }

 private:
  // Of all groups together.
  int64_t weights() const { return left_->groups * right_.shape.floats(); }
  int64_t panels() const { return left_->groups * right_.shape.count(); }

  // Pairs round otherwise than the skipping of zeros, so one sample of the whole input chooses for all rows, however
  // they are shared. No chain may then feed it.
  bool chooses_by_zeros() const { return right_.shape.pairing != nullptr && right_.shape.meets_zeros; }

  bool has_many_zeros(int64_t batch, const float** starts, float* room) const {
    constexpr int64_t places = 8;
    constexpr double most_listed = 0.6;  // Up to which skipping beats pairs.
    double listed = 0;
    for (int64_t place = 0; place < places; ++place) {
      const int64_t row = scattered(place + 1, left_->rows - 1);
      left_->locate(left_->input.data(), batch, {row, row + 2}, starts, room);
      listed += share_listed({starts, 2, left_->segments, right_.shape.depth / left_->segments}, 2, place);
    }
    return listed < most_listed * places;
  }

  // How many panels a block of rows may pass between two looks at the run's stop.
  int64_t panels_a_look() const {
    const int64_t blocks = left_->batches * divide_up(left_->rows, block_rows_);
    return static_cast<int64_t>(static_cast<double>(blocks * panels()) * Stop::cycles_a_look / cycles) + 1;
  }

  void multiply_rows(int64_t batch, Interval rows, Interval panels, Ends ends, Scratch scratch) const {
    const GemmRows::Product product = left_->product(batch);
    const Panels& shape = right_.shape;
    const int64_t count = shape.count();
    const int64_t depth = shape.depth / left_->segments;
    const auto column_at = [&](int64_t panel) { return panel / count * shape.columns + panel % count * shape.width; };
    auto* starts = scratch.take<const float*>(block_rows_ * left_->segments);
    auto* room = scratch.take<float>(block_rows_ * left_->room_floats);
    auto* room_for_sums = scratch.take<float>(block_rows_ * sums_->room_floats);
    const PackedMatrices right = for_way(right_, chooses_by_zeros() && has_many_zeros(batch, starts, room) ? 1 : 0);
    const int64_t blocks = divide_up(rows.size(), block_rows_);
    const Stop* stop = cycles > Stop::cycles_a_look ? Stop::current() : nullptr;
    const int64_t stretch = stop != nullptr ? panels_a_look() : count;
    for (int64_t block = 0; block < blocks; ++block) {
      const Interval some = share_of(rows.size(), block, blocks, tile_rows_).shifted(rows.begin);
      left_->locate(ends.source != nullptr ? ends.source : left_->input.data(), batch, some, starts, room);
      const Finish finish = sums_->finish(some.shifted(product.first_row), ends.target, room_for_sums);
      for (int64_t group = panels.begin / count; group * count < panels.end; ++group) {
        const Interval own = panels.shifted(-group * count);
        const int64_t end = std::min(own.end, count);
        for (int64_t first = std::max<int64_t>(own.begin, 0); first < end; first += stretch) {
          if (stop != nullptr && stop->is_due()) return;
          sums_->multiply(cpu_, {starts, some.size(), left_->segments, depth, group * depth},
                          right[product.right + group], {first, std::min(first + stretch, end)}, finish,
                          product.first_row + some.begin, group * shape.columns, scratch.rest());
        }
      }
      sums_->complete(finish, some.shifted(product.first_row), {column_at(panels.begin), column_at(panels.end)});
    }
  }

  const Cpu& cpu_;
  std::unique_ptr<const GemmRows> left_;
  PackedMatrices right_;
  std::unique_ptr<const GemmTarget> sums_;
  int64_t tile_rows_;
  int64_t row_grain_;
  int64_t block_rows_;

  int64_t row_parts_ = 1;
  int64_t panel_parts_ = 1;
  int64_t panel_grain_ = 1;
};

}  // namespace

Task gemm_task(std::string_view kernel, const Cpu& cpu, int threads, std::unique_ptr<const GemmRows> left,
               const PackedMatrices& right, std::unique_ptr<const GemmTarget> target) {
  const bool is_single = left->batches == 1;
  auto gemm = std::make_shared<Gemm>(cpu, std::move(left), right, std::move(target));
  gemm->share_among(threads);
  return {.kernel = std::string(kernel),
          .flops = gemm->flops(),
          .scratch_bytes = gemm->scratch_bytes(),
          .run = [gemm](const Workspace& workspace) { gemm->run(workspace); },
          .link = is_single ? gemm : nullptr,
          .precision = right.shape.is_bfloat ? precision_name(Element::bf16) : ""};
}

Task gemm_task(std::string_view kernel, const Cpu& cpu, int threads, std::unique_ptr<const GemmRows> left,
               const PackedMatrices& right, Epilogue epilogue) {
  return gemm_task(kernel, cpu, threads, std::move(left), right, std::make_unique<MatrixTarget>(std::move(epilogue)));
}

void add_product(Binder& binder, std::string_view kernel, const Cpu& cpu, std::unique_ptr<const GemmRows> left,
                 const PackedMatrices& right, const std::optional<Program>& program, const Extents& output_order) {
  if (suits_amx(cpu, *left, right.shape)) {
    return add_amx_product(binder, kernel, cpu, std::move(left), right, program, output_order);
  }
  Epilogue epilogue(cpu.isa, binder, program, {output_order});
  binder.choose(gemm_ways(right), [&](int way) {
    binder.add(gemm_task(kernel, cpu, binder.threads(), std::move(left), for_way(right, way), std::move(epilogue)));
    return true;
  });
}

}  // namespace sprat::cpu
