#include "backends/cpu/winners.hpp"

#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/winners.hpp"
#include "ops/core/counted.hpp"

namespace sprat::cpu {
namespace {

// A plane is done a few rows at a time, so that its gradient is still in the first cache when they add to it.
class Spreader {
 public:
  Spreader(Isa isa, bool partitions, const std::array<Slide, 3>& slides, const CellAxes& axes,
           CellPooler::Operands operands)
      : leaf_(winner_leaf(isa, slides[2].taps, slides[2].stride, partitions ? slides[0].taps * slides[1].taps : 0)),
        across_(slides[2]),
        operands_(std::move(operands)),
        pixels_(slides[0].input * slides[1].input * across_.input),
        windows_(slides[0].output * slides[1].output * across_.output),
        margin_(std::max(across_.pad,
                         across_.position(across_.output + most_winner_lanes, across_.taps - 1) - across_.input)) {
    for (const Cell& layers : axes[0].cells) {
      for (const Cell& rows : axes[1].cells) {
        for (int64_t i = 0; i < layers.taps * rows.taps; ++i) {
          const int64_t layer = layers.first + i / rows.taps * axes[0].dilation;
          const int64_t line = layer * slides[1].input + rows.first + i % rows.taps * axes[1].dilation;
          lines_.push_back(static_cast<int32_t>(line * across_.input));
        }
        row_bounds_.push_back(static_cast<int32_t>(lines_.size()));
        reached_.push_back(std::max(reached_.back(), lines_.back() + across_.input));
      }
    }
    lead_ = reached_[1] + step_pixels;
    reached_.back() = pixels_;
    step_rows_ = divide_up(row_count(), std::min(divide_up(pixels_, step_pixels), row_count()));
  }

  int64_t planes() const { return operands_.pooled.count() / windows_; }
  double cycles() const { return static_cast<double>(planes() * (pixels_ + 4 * windows_)) / 2; }
  size_t scratch_bytes() const {
    return Scratch::bytes_for<int32_t>(most_winners()) + Scratch::bytes_for<float>(pixels_ + 2 * margin_);
  }

  void spread_plane(int64_t plane, Scratch scratch) const {
    const auto narrow = [](int64_t size) { return static_cast<int32_t>(size); };
    WinnerRows rows{narrow(across_.input),    narrow(across_.output), narrow(across_.taps), narrow(across_.stride),
                    narrow(across_.dilation), narrow(across_.pad),    lines_.data()};
    rows.winners = scratch.take<int32_t>(most_winners());
    rows.input = readable_plane(plane, scratch.rest<float>());
    rows.gradient = operands_.gradient.value().data() + plane * pixels_;
    rows.fetched = divide_up(pixels_, windows_);
    for (int64_t row = 0; row < row_count(); row += step_rows_) {
      const int64_t end = std::min(row + step_rows_, row_count());
      rows.row_bounds = std::span(row_bounds_).subspan(row, end - row + 1);
      rows.pooled = operands_.pooled.data() + plane * windows_ + row * across_.output;
      rows.uncleared = {rows.gradient + reached_[row], rows.gradient + reached_[end]};
      rows.ahead = row * pixels_ / row_count() + lead_;
      leaf_(rows);
    }
  }

 private:
  static constexpr int64_t step_pixels = 2048;

  int64_t row_count() const { return std::ssize(row_bounds_) - 1; }
  int64_t most_winners() const { return step_rows_ * across_.output + most_winner_lanes; }

  // A copy, if the leaf would read beyond the tensor.
  const float* readable_plane(int64_t plane, float* room) const {
    const float* input = operands_.whole().data() + plane * pixels_;
    if (std::min(plane, planes() - 1 - plane) * pixels_ >= margin_) return input;
    std::copy_n(input, pixels_, room + margin_);
    return room + margin_;
  }

  WinnerLeaf leaf_;
  Slide across_;
  CellPooler::Operands operands_;
  int64_t pixels_;
  int64_t windows_;
  int64_t margin_;  // How far the leaf may read on either side of a plane.
  CountedVector<int32_t> lines_;
  CountedVector<int32_t> row_bounds_{0};
  CountedVector<int64_t> reached_{0};  // The end of what the rows before each one reach.
  int64_t lead_;                       // Of prefetches.
  int64_t step_rows_;
};

bool suits(const std::array<Slide, 3>& slides, const CellAxes& axes) {
  constexpr int64_t least_windows = 5;  // Fewer leave too many lanes idle.
  constexpr double most_entries = 1 << 24;
  const auto [deep, down, across] = slides;
  const auto product = [](auto... sizes) { return (static_cast<double>(sizes) * ...); };
  const auto has_empty_cell = [](const CellAxis& axis) { return std::ranges::count(axis.cells, 0, &Cell::taps) > 0; };
  return across.stride <= 2 && across.output >= least_windows && std::ranges::none_of(axes, has_empty_cell) &&
         (across.taps - 1) * across.dilation < 2 * across.input &&
         product(deep.input, down.input, across.input) <= most_entries &&
         product(deep.output, deep.taps, down.output, down.taps) <= most_entries;
}

}  // namespace

std::optional<Task> winners_task(Isa isa, bool partitions, const std::array<Slide, 3>& slides, const CellAxes& axes,
                                 const CellPooler::Operands& operands) {
  if (!operands.whole().is_dense() || !operands.pooled.is_dense() || !suits(slides, axes)) return std::nullopt;
  const auto spreader = std::make_shared<const Spreader>(isa, partitions, slides, axes, operands);
  return Task{.kernel = "cell pool by winners",
              .scratch_bytes = spreader->scratch_bytes(),
              .run = [=](const Workspace& workspace) {
                parallel(workspace.executor, spreader->cycles(), spreader->planes(), [&](Interval planes, int thread) {
                  for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
                    spreader->spread_plane(plane, Scratch(workspace.scratch(thread)));
                  }
                });
              }};
}

}  // namespace sprat::cpu
