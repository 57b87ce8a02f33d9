#include "backends/cpu/amx.hpp"

#include "backends/cpu/bfloat.hpp"
#include "backends/cpu/onednn.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/bfloat.hpp"

namespace sprat::cpu {
namespace {

using namespace onednn;

// Of a tile.
constexpr int64_t rows_a_tile = 16;
constexpr int64_t depth_a_tile = 32;

constexpr int64_t least_band_rows = 256;     // Each band reads all of the weights.
constexpr int64_t least_products = 1 << 22;  // Fewer do not repay a call of the library.

double flops_of(const GemmRows& left, const Panels& right) {
  return 2 * static_cast<double>(left.rows) * static_cast<double>(right.depth * right.columns);
}

// oneDNN's name for panels of this width, whose depth is in whole tiles.
dnnl::memory::format_tag format_of(int64_t width) {
  using enum dnnl::memory::format_tag;
  return std::array{BA16a16b2a, BA16a32b2a, BA16a48b2a, BA16a64b2a}.at(width / 16 - 1);
}

// It takes a band of rows at a time, which stays in the caches while it is rounded, multiplied and completed.
class AmxProduct {
 public:
  AmxProduct(Binder& binder, const Cpu& cpu, std::unique_ptr<const GemmRows> left, const PackedMatrices& right,
             const std::optional<Program>& program, const Extents& order)
      : left_(std::move(left)),
        right_(right.shape),
        output_(binder.output(order, Fit::dense)),
        epilogue_(cpu.isa, binder, program, {.order = order, .leaves_finish = false}),
        pitch_(rounded_pitch(right_)) {
    const int64_t fitting = binder.threads() * cpu.l2_bytes / 2 / ((pitch_ + right_.columns) * int64_t{sizeof(float)});
    const int64_t bands = divide_up(left_->rows, std::max(fitting, least_band_rows));
    band_rows_ = std::min(left_->rows, round_up(divide_up(left_->rows, bands), rows_a_tile));
    rounded_ = binder.floats({band_rows_, pitch_});
    // The last band and the last panel may be smaller than the others.
    const int64_t whole = right_.columns / right_.width;
    for (const int64_t rows : {band_rows_, left_->rows % band_rows_}) {
      for (const Interval panels : {Interval{0, whole}, Interval{whole, right_.count()}}) {
        if (rows > 0 && panels.size() > 0) add_call(binder, right.buffer, rows, panels);
      }
    }
  }

  size_t scratch_bytes() const {
    return Scratch::bytes_for<float*>(rows_a_tile * left_->segments) +
           Scratch::bytes_for<float>(rows_a_tile * left_->room_floats);
  }

  void run(const Workspace& workspace) {
    const Stop* stop = Stop::current();
    for (int64_t first = 0; first < left_->rows && (stop == nullptr || !stop->is_due()); first += band_rows_) {
      const Interval band{first, std::min(first + band_rows_, left_->rows)};
      round(band, workspace);
      for (Call& call : calls_) {
        if (call.rows != band.size()) continue;
        call.launch->move(DNNL_ARG_DST, output_.offset + first * right_.columns + call.column);
        call.launch->run(workspace.executor);
      }
      const double cycles = epilogue_.cycles_an_element() * static_cast<double>(band.size() * right_.columns);
      parallel(workspace.executor, cycles, band.size(), [&](Interval rows, int) {
        epilogue_.complete(epilogue_.finish(), rows.shifted(first), {0, right_.columns});
      });
    }
  }

 private:
  struct Call {
    int64_t rows;
    int64_t column;
    std::unique_ptr<Launch> launch;
  };

  void add_call(Binder& binder, const Buffer* weights, int64_t rows, Interval panels) {
    const Interval columns = right_.columns_of(panels);
    const Descriptor source({rows, right_.depth}, Type::bf16, Dims{2 * pitch_, 1});
    const Descriptor packed({right_.depth, columns.size()}, Type::bf16, format_of(right_.width_of(panels.begin)));
    const Descriptor target({rows, columns.size()}, Type::f32, Dims{right_.columns, 1});
    auto launch = std::make_unique<Launch>(
        binder, dnnl::matmul::primitive_desc(engine(), source, packed, target, attributes(binder.threads())));
    launch->give(DNNL_ARG_SRC, source, rounded_);
    launch->give(DNNL_ARG_WEIGHTS, packed, {{}, Element::f32, const_cast<Buffer*>(weights)});  // It only reads them.
    launch->move(DNNL_ARG_WEIGHTS, right_.panel(panels.begin) - right_.data);
    launch->give(DNNL_ARG_DST, target, output_);
    calls_.push_back({rows, columns.begin, std::move(launch)});
  }

  void round(Interval band, const Workspace& workspace) const {
    const double cycles = static_cast<double>(band.size() * right_.depth) / 8;
    parallel(workspace.executor, cycles, band.size(), [&](Interval share, int thread) {
      Scratch scratch(workspace.scratch(thread));
      auto* starts = scratch.take<const float*>(rows_a_tile * left_->segments);
      for (int64_t row = share.begin; row < share.end; row += rows_a_tile) {
        const Interval some{row, std::min(row + rows_a_tile, share.end)};
        left_->locate(left_->input.data(), 0, some.shifted(band.begin), starts, scratch.rest<float>());
        bfloat_leaves().round_rows({starts, some.size(), left_->segments, right_.depth / left_->segments},
                                   rounded_.data() + row * pitch_, pitch_);
      }
    });
  }

  std::unique_ptr<const GemmRows> left_;
  Panels right_;
  View output_;
  Epilogue epilogue_;
  int64_t pitch_;
  int64_t band_rows_;
  View rounded_;
  std::vector<Call> calls_;
};

}  // namespace

bool suits_amx(const Cpu& cpu, const GemmRows& left, const Panels& right) {
  return cpu.has_amx && right.is_bfloat && left.batches == 1 && left.groups == 1 && right.depth % depth_a_tile == 0 &&
         left.rows >= rows_a_tile && flops_of(left, right) >= 2 * least_products;
}

void add_amx_product(Binder& binder, std::string_view kernel, const Cpu& cpu, std::unique_ptr<const GemmRows> left,
                     const PackedMatrices& right, const std::optional<Program>& program, const Extents& output_order) {
  const double flops = flops_of(*left, right.shape);
  auto product = std::make_shared<AmxProduct>(binder, cpu, std::move(left), right, program, output_order);
  binder.add({.kernel = text("amx {}", kernel),
              .flops = flops,
              .scratch_bytes = product->scratch_bytes(),
              .run = [product](const Workspace& workspace) { product->run(workspace); },
              .precision = precision_name(Element::bf16)});
}

}  // namespace sprat::cpu
