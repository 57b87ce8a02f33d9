// Convolutions and matrix products of bytes, on the driver for floats, which sees four bytes as one.

#include <cstring>

#include "backends/cpu/bytes/output.hpp"
#include "backends/cpu/bytes/panels.hpp"
#include "backends/cpu/bytes/words.hpp"
#include "backends/cpu/gemm.hpp"
#include "backends/cpu/sweep.hpp"

namespace sprat::cpu {
namespace {

// With few channels, one tap is too short a run for the leaves. Once the pads are written out, a whole row of the
// kernel is one run, and counts as one tap.
bool joins_taps(const ByteProduct& op, const Dim& channels) {
  if (!op.conv || op.conv->groups > 1) return false;
  const Window& window = op.conv->window;
  return channels.value() <= 2 * word_bytes && window.kernel.back() > 1 && window.dilations.back() == 1;
}

class BytePixels final : public GemmRows {
 public:
  BytePixels(Binder& binder, const ByteProduct& op)
      : zero_(binder.input(ByteProduct::input_zero)), image_(op.conv ? pixels(binder, op) : matrix_rows(binder)) {
    if (!op.conv || !joins_taps(op, binder.facts()[0].shape[1])) {
      matrix = matrix_of(input, channels_last(input.rank()), input.extents[1]);
    }
    rows = image_.pixels();
    segments = image_.taps();
    room_floats = image_.is_pointwise() ? 0 : image_.channels;
  }

  void locate(const float* source, int64_t /*batch*/, Interval some, const float** starts, float* room) const override {
    if (image_.is_pointwise() && matrix.buffer != nullptr) {
      rows_of(source + some.begin * matrix.columns, matrix.columns, some.size(), 0, starts);
    } else {
      std::memset(room, level_in(zero_), room_floats * word_bytes);
      image_.locate(source, some, room, starts);
    }
  }

  Interval reads(Interval some) const override { return image_.reads(some); }

 private:
  WindowedImage pixels(Binder& binder, const ByteProduct& op) {
    const View bytes = binder.input(0);
    Window window = op.conv->window.resolved(bytes.extents);
    groups = op.conv->groups;
    const bool joins = joins_taps(op, bytes.extents[1]);
    input = joins ? as_padded_words(binder, bytes, window, zero_) : as_words(binder, bytes, groups);
    if (!joins) return {input, window, binder.output_extents()};
    window.pads_before = window.pads_after = Extents(window.rank(), 0);
    WindowedImage image(input, window, binder.output_extents());
    image.channels *= std::exchange(image.across.taps, 1);
    return image;
  }

  // Each is a pixel of a signal.
  WindowedImage matrix_rows(Binder& binder) {
    const Extents order = all_axes(binder.facts()[0].rank());
    const View all = as_rows(binder.input(0, order, Fit::rows), order);
    input = as_words(binder, all.as(all.reshaped({1, all.extents[0], all.extents[1]}).value().permuted({0, 2, 1})));
    return {input, {{1}, {1}, {1}, {0}, {0}}, input.extents};
  }

  View zero_;
  WindowedImage image_;
};

class ByteTarget final : public OutputTarget<ByteOutput> {
 public:
  ByteTarget(const Cpu& cpu, Binder& binder, const ByteProduct& op, const std::optional<Program>& program,
             const BytePanels& weights)
      : OutputTarget({cpu, binder, op, program}),
        weights_(weights),
        leaves_(byte_sum_leaves(cpu.isa)),
        zero_(binder.input(ByteProduct::input_zero)) {}

  // A few rows of sums wait in L1 to be finished. Meanwhile each tile fetches its share of the next panel.
  void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                int64_t row, int64_t column, std::byte* /*scratch*/) const override {
    constexpr int64_t block_vectors = 96;
    alignas(64) std::array<int32_t, 2 * block_vectors * 16> sums;
    const BytePanel* own = weights_.panels.data() + column / right.columns * right.count();
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const Interval columns = right.columns_of({index, index + 1});
      const int64_t vectors = divide_up(columns.size(), right.lanes);
      const int64_t tile = leaves_.tile_rows[vectors - 1];
      const auto leaf = (cpu.has_vnni ? leaves_.multiply_with_vnni : leaves_.multiply)[vectors - 1];
      const int64_t tiles = divide_up(left.rows, tile);
      const int64_t row_bytes = vectors * right.lanes * word_bytes;
      ByteStrip strip{.left = left,
                      .zero = level_in(zero_),
                      .panel = own[index],
                      .sums = sums.data(),
                      .ahead = reinterpret_cast<const char*>(own[index].words) + right.depth * row_bytes,
                      .ahead_step = std::min<int64_t>(divide_up(row_bytes, tiles), 64)};
      const int64_t block = block_vectors / vectors / tile * tile;
      // The last block takes up to twice the rows, so that none of its tiles is short by much.
      for (int64_t rest = left.rows; rest > 0; rest -= strip.rows, strip.first_row += strip.rows) {
        strip.rows = rest < 2 * block ? rest : block;
        leaf(strip);
        output().store(finish, {sums.data(), strip.rows, columns.size()}, row + strip.first_row,
                       column + columns.begin);
        strip.ahead += divide_up(strip.rows, tile) * right.depth * strip.ahead_step;
      }
    }
  }

 private:
  const BytePanels& weights_;
  const ByteSumLeaves& leaves_;
  View zero_;
};

Offer byte_product_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as<ByteProduct>();
  if (op == nullptr) return {};
  if (!has_packable_weights(problem)) return Decline{"the weights vary, or are empty"};
  if (op->conv && op->conv->window.rank() > 3) return Decline{"more than three spatial axes"};
  const ByteWeights weights(*op, problem.inputs);
  const int64_t taps = op->conv ? count_of(op->conv->window.kernel) : 1;
  const int64_t segments = joins_taps(*op, weights.terms / taps) ? taps / op->conv->window.kernel.back() : taps;
  const auto& packed =
      device.weights.keep<BytePanels>(pack_bytes(device, weights, op->conv ? op->conv->groups : 1, taps, segments));
  return Step{
      [&packed, &cpu = device.cpu, op = *op, program = problem.epilogue, terms = weights.terms](Binder& binder) {
        auto left = std::make_unique<BytePixels>(binder, op);
        Task task = gemm_task(op.conv ? "byte conv" : "byte gemm", cpu, binder.threads(), std::move(left),
                              packed.matrices, std::make_unique<ByteTarget>(cpu, binder, op, program, packed));
        task.flops = 2 * static_cast<double>(count_of(binder.output_extents()) * terms);
        task.precision = "int8";
        binder.add(std::move(task));
      },
      packed_inputs};
}

const Registered<Kernel> kernels{{"cpu-byte-product", byte_product_kernel}};

}  // namespace
}  // namespace sprat::cpu
