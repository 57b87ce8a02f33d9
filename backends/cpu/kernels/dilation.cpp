// Dilation2D, with vectors along the lines of each plane or across the channels, whichever suits the input as it lies.

#include "ops/windows/dilation.hpp"

#include <limits>

#include "backends/cpu/copy.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/taps.hpp"
#include "ops/core/counted.hpp"

namespace sprat::cpu {
namespace {

// What both ways work on.
struct Dilator {
  const TapLeaves* leaves;
  View input;
  View weights;
  View output;
  WindowedImage image;
  float lowest;

  double cycles() const { return static_cast<double>(output.count()) * static_cast<double>(image.taps()) / 8; }
  size_t table_bytes() const { return 2 * Scratch::bytes_for<float*>(image.taps()); }
};

// The sources and weights of the taps that one call of a leaf takes.
class TapTable {
 public:
  TapTable(Scratch& scratch, int64_t capacity)
      : sources_(scratch.take<const float*>(capacity)), weights_(scratch.take<const float*>(capacity)) {}

  void add(const float* source, const float* weight) {
    sources_[count_] = source;
    weights_[count_++] = weight;
  }

  // Empties the table.
  void dilate(TapLeaves::Dilate leaf, float lowest, std::span<float> target) {
    if (count_ == 0) std::ranges::fill(target, lowest);
    if (count_ > 0) leaf(sources_, weights_, std::exchange(count_, 0), std::ssize(target), target.data());
  }

 private:
  const float** sources_;
  const float** weights_;
  int64_t count_ = 0;
};

class ChannelDilator : public Dilator {
 public:
  explicit ChannelDilator(const Dilator& common) : Dilator(common) {}

  int64_t lines() const { return image.batch * image.down.output; }
  size_t scratch_bytes() const { return table_bytes(); }

  void run(Interval some, Scratch scratch) const {
    TapTable table(scratch, image.taps());
    for (int64_t line = some.begin; line < some.end; ++line) {
      dilate_line(line / image.down.output, line % image.down.output, table);
    }
  }

 private:
  void dilate_line(int64_t number, int64_t y, TapTable& table) const {
    const Slide& down = image.down;
    const Slide& across = image.across;
    const Interval rows = down.taps_inside(y);
    const float* source = input.data() + number * image.image_pitch;
    const float* kernel = weights.data();
    const int64_t kernel_pitch = weights.strides[1];
    const int64_t tap_pitch = weights.strides[2];
    float* target = output.data() + number * output.strides[0] + y * output.strides[2];
    for (int64_t x = 0; x < across.output; ++x, target += output.strides[3]) {
      const Interval columns = across.taps_inside(x);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          table.add(source + down.position(y, row) * down.pitch + across.position(x, column) * across.pitch,
                    kernel + row * kernel_pitch + column * tap_pitch);
        }
      }
      table.dilate(leaves->dilate_channels, lowest, std::span(target, image.channels));
    }
  }
};

// A line of the input with pads of -infinity, dealt out by position modulo the stride. Then each tap reads one run.
struct StagedLine {
  explicit StagedLine(Slide across) : phases(across) {
    const int64_t reach = (across.taps - 1) * across.dilation;
    phases.taps = std::min(across.stride, reach + 1);
    phases.output += reach / across.stride;
    phases.dilation = 1;
  }

  int64_t floats() const { return phases.taps * phases.output; }
  int64_t start_of(int64_t shift) const { return shift % phases.stride * phases.output + shift / phases.stride; }

  // Leaves the pads as they are.
  void fill(const float* source, float* staged) const {
    for (int64_t phase = 0; phase < phases.taps; ++phase, staged += phases.output) {
      const Interval inside = phases.outputs_inside(phase);
      if (inside.size() == 0) continue;
      copy_plane(
          {reinterpret_cast<const std::byte*>(source + phases.position(inside.begin, phase) * phases.pitch), 0,
           phases.stride * phases.pitch, reinterpret_cast<std::byte*>(staged + inside.begin), 0, 1, 1, inside.size()},
          sizeof(float));
    }
  }

  Slide phases;  // Each is a tap.
};

// Keeps the lines under the window in a ring, so that each is staged once.
class LineDilator : public Dilator {
 public:
  explicit LineDilator(const Dilator& common)
      : Dilator(common),
        staged_(image.across),
        slots_(std::min(image.down.input, (image.down.taps - 1) * image.down.dilation + 1)) {
    const Slide& across = image.across;
    for (int64_t tap = 0; tap < across.taps; ++tap) starts_.push_back(staged_.start_of(tap * across.dilation));
    for (int64_t x = 0; x < across.output; ++x) {
      if (across.taps_inside(x).size() == 0) wholly_in_pads_.push_back(x);
    }
  }

  int64_t lines() const { return image.batch * image.channels * image.down.output; }
  size_t scratch_bytes() const {
    return table_bytes() + Scratch::bytes_for<float*>(slots_) + Scratch::bytes_for<float>(slots_ * staged_.floats());
  }

  void run(Interval some, Scratch scratch) const {
    TapTable table(scratch, image.taps());
    const Ring ring{scratch.take<const float*>(slots_), scratch.rest<float>()};
    std::fill_n(ring.held, slots_, nullptr);
    std::fill_n(ring.lines, slots_ * staged_.floats(), -std::numeric_limits<float>::infinity());
    const int64_t height = image.down.output;
    for (int64_t plane = some.begin / height; plane * height < some.end; ++plane) {
      const Interval own = some.shifted(-plane * height);
      dilate_lines(plane / image.channels, plane % image.channels,
                   {std::max<int64_t>(own.begin, 0), std::min(own.end, height)}, ring, table);
    }
  }

 private:
  struct Ring {
    const float** held;  // Which line of the input each slot has.
    float* lines;
  };

  const float* stage(const float* plane, int64_t position, const Ring& ring) const {
    const int64_t slot = position % slots_;
    const float* source = plane + position * image.down.pitch;
    float* line = ring.lines + slot * staged_.floats();
    if (std::exchange(ring.held[slot], source) != source) staged_.fill(source, line);
    return line;
  }

  void dilate_lines(int64_t number, int64_t channel, Interval some, const Ring& ring, TapTable& table) const {
    const float* plane = input.data() + number * image.image_pitch + channel * input.strides[1];
    for (int64_t y = some.begin; y < some.end; ++y) {
      const Interval rows = image.down.taps_inside(y);
      const float* weight = weights.data() + channel * image.taps() + rows.begin * image.across.taps;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const float* line = stage(plane, image.down.position(y, row), ring);
        for (const int64_t start : starts_) table.add(line + start, weight++);
      }
      float* target = output.data() + number * output.strides[0] + channel * output.strides[1] + y * output.strides[2];
      table.dilate(leaves->dilate_line, lowest, std::span(target, image.across.output));
      for (const int64_t x : wholly_in_pads_) target[x] = lowest;
    }
  }

  StagedLine staged_;
  int64_t slots_;
  CountedVector<int64_t> starts_;  // Of each tap across, in a staged line.
  CountedVector<int64_t> wholly_in_pads_;
};

bool suits_lines(const View& input, const WindowedImage& image) {
  constexpr int64_t short_run = 8;
  const Slide& across = image.across;
  // Vast pads and strides would make staging dearer than the work itself.
  if (StagedLine(across).floats() > 2 * (across.input + across.output * across.taps)) return false;
  return image.channels < short_run || (input.strides[1] != 1 && across.output >= short_run);
}

template <class Way>
Task task_of(const Way& dilator) {
  return {.kernel = "dilation", .scratch_bytes = dilator.scratch_bytes(), .run = [dilator](const Workspace& workspace) {
            parallel(workspace.executor, dilator.cycles(), dilator.lines(),
                     [&](Interval lines, int thread) { dilator.run(lines, Scratch(workspace.scratch(thread))); });
          }};
}

void bind_dilation(Binder& binder, Isa isa, const Dilation& op) {
  const Extents& extents = binder.output_extents();
  const bool by_lines = suits_lines(binder.input(0), {binder.input(0), op.window, extents});
  const Extents order = by_lines ? all_axes(4) : channels_last(4);
  const View input = binder.input(0, order, by_lines ? Fit::any : Fit::lanes);
  const View weights = binder.input(1, by_lines ? all_axes(3) : Extents{1, 2, 0}, Fit::dense);
  const Dilator common{&tap_leaves(isa),
                       input,
                       weights,
                       binder.output(order, Fit::lanes),
                       {input, op.window, extents},
                       static_cast<float>(op.lowest)};
  binder.add(by_lines ? task_of(LineDilator(common)) : task_of(ChannelDilator(common)));
}

Offer dilation_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<Dilation>();
  if (op == nullptr || problem.epilogue) return {};
  return Step{[isa = device.cpu.isa, op = *op](Binder& binder) { bind_dilation(binder, isa, op); }};
}

const Registered<Kernel> kernels{{"cpu-dilation", dilation_kernel}};

}  // namespace
}  // namespace sprat::cpu
