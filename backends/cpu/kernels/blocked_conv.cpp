// Convolution of blocked images, as a matrix product. A few rows at a time are packed from the input's blocks, and
// their sums are stored into the output's.

#include <numeric>

#include "backends/cpu/blocked/channels.hpp"
#include "backends/cpu/blocked/epilogue.hpp"
#include "backends/cpu/gemm.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/multiplicand.hpp"
#include "ops/windows/blocked.hpp"

namespace sprat::cpu {
namespace {

// A row is [taps][channels].
class BlockedRows final : public GemmRows {
 public:
  BlockedRows(Binder& binder, const Conv& conv)
      : blocked_(binder.input(0, all_axes(5), Fit::lanes)),
        image_(first_lanes(blocked_), conv.window, binder.output_extents()) {
    image_.channels = binder.facts()[1].shape[1].value() * conv.groups;
    input = blocked_;
    groups = conv.groups;
    rows = image_.pixels();
    segments = groups > 1 ? image_.taps() : 1;
    room_floats = image_.taps() * image_.channels;
  }

  void locate(const float* /*source*/, int64_t /*batch*/, Interval pixels, const float** starts,
              float* room) const override {
    // Where each output pixel reads the input pixel in its place, a whole image is one line.
    const int64_t width = image_.across.output * (is_one_line() ? image_.down.output : 1);
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const int64_t line = pixel / width;
      const Interval run{pixel - line * width, std::min(width, pixels.end - line * width)};
      float* to = room + (pixel - pixels.begin) * room_floats;
      is_one_line() ? pack(blocked_.data() + line * image_.image_pitch, run, 1, to) : pack_windows(line, run, to);
      pixel += run.size();
    }
    for (int64_t segment = 0; segment < segments; ++segment) {
      rows_of(room + segment * image_.channels, room_floats, pixels.size(), 0, starts + segment * pixels.size());
    }
  }

 private:
  bool is_one_line() const {
    return image_.is_pointwise() && image_.down.pitch == image_.across.input * image_.across.pitch;
  }

  // Of the pixels `stride` apart from `first` on, those in `run`.
  void pack(float* first, Interval run, int64_t stride, float* to) const {
    const int64_t step = stride * image_.across.pitch;
    const int64_t lanes = blocked_.extents[4];
    copy_channels({first + run.begin * step, step, blocked_.strides[1]}, {to, room_floats, lanes}, run.size(),
                  image_.channels, lanes);
  }

  void pack_windows(int64_t line, Interval run, float* to) const {
    const Slide& down = image_.down;
    const Slide& across = image_.across;
    const Interval rows_inside = down.taps_inside(line % down.output);
    for (int64_t tap = 0; tap < image_.taps(); ++tap, to += image_.channels) {
      const int64_t row = tap / across.taps;
      const Interval inside =
          row >= rows_inside.begin && row < rows_inside.end ? across.outputs_inside(tap % across.taps) : Interval{};
      const Interval read{std::clamp(inside.begin, run.begin, run.end), std::clamp(inside.end, run.begin, run.end)};
      for (const Interval pads : {Interval{run.begin, read.begin}, Interval{read.end, run.end}}) {
        for (int64_t x = pads.begin; x < pads.end; ++x)
          std::fill_n(to + (x - run.begin) * room_floats, image_.channels, 0.0F);
      }
      if (read.size() <= 0) continue;
      pack(blocked_.data() + line / down.output * image_.image_pitch +
               down.position(line % down.output, row) * down.pitch +
               across.position(0, tap % across.taps) * across.pitch,
           read, across.stride, to + (read.begin - run.begin) * room_floats);
    }
  }

  View blocked_;
  WindowedImage image_;
};

class BlockedTarget final : public GemmTarget {
 public:
  BlockedTarget(Isa isa, Binder& binder, const std::optional<Program>& program)
      : epilogue_(isa, binder, program),
        lanes_(epilogue_.output().extents[4]),
        channels_(binder.facts()[1].shape[0].value()) {
    cycles_an_element = 0.3 + epilogue_.cycles_an_element();
    room_floats = round_up(channels_, lanes_);
    column_grain = lanes_;
  }

  Finish finish(Interval rows, float* /*target*/, float* room) const override {
    return {room - rows.begin * room_floats, room_floats};
  }

  void complete(const Finish& finish, Interval rows, Interval columns) const override {
    const Interval blocks{columns.begin / lanes_, divide_up(columns.end, lanes_)};
    for (int64_t row = rows.begin; row < rows.end && blocks.end * lanes_ > channels_; ++row) {
      std::fill(finish.at(row, channels_).target, finish.at(row, room_floats).target, 0.0F);
    }
    const int64_t plane = epilogue_.plane_floats() / lanes_;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t image = row / plane;
      const Interval pixels{row - image * plane, std::min(plane, rows.end - image * plane)};
      copy_channels({finish.at(row, columns.begin).target, room_floats, lanes_},
                    {epilogue_.plane(image, blocks.begin) + pixels.begin * lanes_, lanes_, epilogue_.plane_floats()},
                    pixels.size(), blocks.size() * lanes_, lanes_);
      epilogue_.complete(image, blocks, pixels);
      row += pixels.size();
    }
  }

 private:
  BlockedEpilogue epilogue_;
  int64_t lanes_;
  int64_t channels_;
};

Offer blocked_conv_kernel(const Problem& problem, Device& device) {
  const auto* blocked = problem.as<BlockedConv>();
  if (blocked == nullptr) return {};
  const Multiplicand filters(device, problem, as_filters(blocked->conv.groups));
  return filters.step([&cpu = device.cpu, conv = blocked->conv, program = problem.epilogue](
                          Binder& binder, const PackedMatrices& right) {
    auto rows = std::make_unique<BlockedRows>(binder, conv);
    binder.add(gemm_task("blocked conv", cpu, binder.threads(), std::move(rows), right,
                         std::make_unique<BlockedTarget>(cpu.isa, binder, program)));
  });
}

const Registered<Kernel> kernels{{"cpu-blocked-conv", blocked_conv_kernel}};

}  // namespace
}  // namespace sprat::cpu
