#include "backends/cpu/blocked/epilogue.hpp"

#include "backends/cpu/blocked/channels.hpp"

namespace sprat::cpu {
namespace {

constexpr int rank = 5;
// Arithmetic is done this many floats at a time, so that operands of one value a lane can be spelled out in L1.
constexpr int64_t piece_floats = 1024;

}  // namespace

BlockedEpilogue::BlockedEpilogue(Isa isa, Binder& binder, const std::optional<Program>& program)
    : output_(binder.output(all_axes(rank), Fit::dense)),
      plane_floats_(output_.count() / output_.extents[0] / output_.extents[1]) {
  if (!program) return;
  arithmetic_ = Arithmetic(isa, *program);
  const auto inputs = static_cast<int>(binder.facts().size());
  for (int input = inputs - program->operands + 1; input < inputs; ++input)
    sources_.push_back(source_of(binder, input));
}

BlockedEpilogue::Source BlockedEpilogue::source_of(Binder& binder, int input) const {
  const View given = binder.input(input);
  const View view = given.spread_to(output_.extents);
  const auto is_uniform = [&](int axis) { return view.extents[axis] == 1 || view.strides[axis] == 0; };
  if (is_uniform(2) && is_uniform(3) && is_uniform(4)) return {view, Spread::nowhere};
  if (is_uniform(2) && is_uniform(3) && view.strides[4] == 1) return {view, Spread::over_lanes};
  const bool has_dense_planes = view.sliced(0, 0, 1).sliced(1, 0, 1).is_dense();
  return {has_dense_planes ? view : binder.copied(view, all_axes(rank)), Spread::everywhere};
}

void BlockedEpilogue::complete(int64_t image, Interval blocks, Interval pixels) const {
  if (arithmetic_.empty()) return;
  const int64_t lanes = output_.extents[4];
  const int64_t most_pixels = std::min(pixels.size(), piece_floats / lanes);
  const int64_t most_blocks = piece_floats / lanes / most_pixels;
  alignas(64) std::array<std::array<float, piece_floats>, Program::max_operands - 1> spelled;
  for (int64_t block = blocks.begin; block < blocks.end; block += most_blocks) {
    const int64_t rows = std::min(most_blocks, blocks.end - block);
    Operands operands;
    for (size_t i = 0; i < sources_.size(); ++i) {
      const auto& [view, spread] = sources_[i];
      float* first = view.data() + image * view.strides[0] + block * view.strides[1];
      operands[i + 1] = {first, view.strides[1], spread == Spread::nowhere};
      if (spread != Spread::over_lanes) continue;
      operands[i + 1] = {spelled[i].data(), most_pixels * lanes};
      copy_channels({first, 0, view.strides[1]}, {spelled[i].data(), lanes, most_pixels * lanes}, most_pixels,
                    rows * lanes, lanes);
    }
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += most_pixels) {
      float* target = plane(image, block) + pixel * lanes;
      Operands moved = operands;
      moved[0] = {target, plane_floats_};
      for (size_t i = 0; i < sources_.size(); ++i) {
        if (sources_[i].spread == Spread::everywhere) moved[i + 1].data += pixel * lanes;
      }
      arithmetic_.run(moved, target, plane_floats_, rows, std::min(most_pixels, pixels.end - pixel) * lanes);
    }
  }
}

}  // namespace sprat::cpu
