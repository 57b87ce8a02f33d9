// Winograd's algorithm for 1-D filters of any length and dilation. It takes about half the multiplications.
//
// A long filter is cut into pieces, which add up as more channels would.

#include <cmath>

#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "backends/cpu/simd/winograd_signal.hpp"
#include "backends/cpu/winograd.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t points = SignalLeaves::points;

struct Cut {
  int64_t pieces;
  int64_t taps;  // Of each piece. The last is filled up with zeros.

  int64_t outputs() const { return points + 1 - taps; }
  double products_an_output() const { return static_cast<double>(points * pieces) / static_cast<double>(outputs()); }
};

Cut cheapest_cut(int64_t kernel) {
  Cut best{kernel, SignalLeaves::most_taps};
  for (int64_t taps = SignalLeaves::least_taps; taps <= std::min<int64_t>(SignalLeaves::most_taps, kernel); ++taps) {
    const Cut cut{divide_up(kernel, taps), taps};
    if (cut.products_an_output() < best.products_an_output()) best = cut;
  }
  return best;
}

// Memory that will soon be needed, fetched a little at a time while the products keep the processor busy.
class Lookahead {
 public:
  void add(const float* first, int64_t floats) { spans_[count_++] = {first, floats}; }

  void fetch(int64_t part, int64_t parts) const {
    constexpr int64_t line = 64 / sizeof(float);
    for (const auto& [first, floats] : std::span(spans_).first(count_)) {
      const Interval share = share_of(floats, part, parts, line);
      for (int64_t i = share.begin; i < share.end; i += line) __builtin_prefetch(first + i, 0, 2);
    }
  }

 private:
  std::array<std::pair<const float*, int64_t>, 3> spans_;
  size_t count_ = 0;
};

// The outputs of a tile lie one dilation apart, so that many tiles interleave to fill a block of the output.
class Tiler : WinogradJob {
 public:
  explicit Tiler(WinogradJob job)
      : WinogradJob(std::move(job)),
        leaves_(signal_leaves(cpu.isa)),
        cut_(cheapest_cut(image.taps())),
        block_(cut_.outputs() * image.across.dilation),
        // The transform stores whole vectors.
        point_pitch_(round_up((cut_.pieces - 1) * image.channels + round_up(image.channels, plain.lanes), plain.lanes)),
        tile_pitch_(Winograd::odd_lines(points * point_pitch_)) {}

  // Of one signal.
  int64_t blocks() const { return divide_up(image.across.output, block_); }
  int64_t blocks_a_band() const { return std::max<int64_t>(most_tiles / image.across.dilation, 1); }

  size_t scratch_bytes() const {
    return Scratch::bytes_for<float>(most_tiles * tile_pitch_) + Scratch::bytes_for<float>(most_tiles * sums_pitch()) +
           Scratch::bytes_for<float*>(image.taps() * points) + multiply_scratch_bytes(plain, points);
  }

  void convolve(int64_t signal, Interval blocks, Scratch scratch) const {
    const Slide& across = image.across;
    const Interval band{blocks.begin * block_, std::min(across.output, blocks.end * block_)};
    Finish finish = epilogue.finish();
    finish.scales[0] = plain.scales;
    std::array<int64_t, most_tiles> firsts;
    size_t count = 0;
    for (int64_t block = band.begin; block < band.end; block += block_) {
      for (int64_t first = block; first < std::min(band.end, block + across.dilation); ++first) {
        if (count == firsts.size()) convolve_tiles(signal, {firsts.data(), std::exchange(count, 0)}, finish, scratch);
        firsts[count++] = first;
      }
    }
    convolve_tiles(signal, {firsts.data(), count}, finish, scratch);
    epilogue.complete(finish, band.shifted(signal * across.output), {0, plain.columns});
  }

 private:
  static constexpr int64_t most_tiles = 48;

  int64_t sums_pitch() const { return Winograd::odd_lines(points * transformed.width); }

  int64_t outputs_from(int64_t first) const {
    const int64_t left = image.across.output - first;
    return left >= block_ ? cut_.outputs() : divide_up(left, image.across.dilation);
  }

  // Its rows are the outputs of the tile.
  Finish finish_of(const Finish& whole, int64_t signal, int64_t first, int64_t column) const {
    Finish finish = whole.at(signal * image.across.output + first, column);
    finish.pitch *= image.across.dilation;
    finish.addend_pitch *= image.across.dilation;
    return finish;
  }

  const float* pixel(int64_t signal, int64_t first, int64_t tap) const {
    const int64_t at = image.across.position(first, tap);
    if (at < 0 || at >= image.across.input) return zeros.data();
    return input.data() + signal * image.image_pitch + at * image.across.pitch;
  }

  // Returns whether the tile is safe.
  bool transform_patches(int64_t signal, int64_t first, float* to) const {
    float probe = 0;
    for (int64_t piece = 0; piece < cut_.pieces; ++piece) {
      std::array<const float*, points> pixels;
      for (int64_t i = 0; i < points; ++i) pixels[i] = pixel(signal, first, piece * cut_.taps + i);
      const auto own =
          leaves_.transform_patch(pixels.data(), image.channels, to + piece * image.channels, point_pitch_);
      if (piece == 0) probe = own.least_probe;
      if (!Winograd::is_even({own.largest, probe})) return false;
    }
    return true;
  }

  // What the outputs that follow these tiles read and write.
  Lookahead after(int64_t signal, std::span<const int64_t> firsts, const Finish& finish) const {
    const Slide& across = image.across;
    const int64_t next = (firsts.back() / block_ + 1) * block_;
    const int64_t newest = std::max<int64_t>(across.position(next, across.taps - 1), 0);
    const int64_t pixels = std::min({std::ssize(firsts) * cut_.outputs(), across.output - next, across.input - newest});
    Lookahead ahead;
    if (pixels <= 0) return ahead;
    const Finish there = finish.at(signal * across.output + next, 0);
    ahead.add(input.data() + signal * image.image_pitch + newest * across.pitch, pixels * across.pitch);
    ahead.add(there.target, pixels * there.pitch);
    if (there.addend != nullptr && there.addend != there.target) ahead.add(there.addend, pixels * there.addend_pitch);
    return ahead;
  }

  void convolve_tiles(int64_t signal, std::span<int64_t> firsts, const Finish& finish, Scratch scratch) const {
    const Lookahead ahead = after(signal, firsts, finish);
    auto* patches = scratch.take<float>(most_tiles * tile_pitch_);
    auto* sums = scratch.take<float>(most_tiles * sums_pitch());
    int64_t count = 0;  // Of safe tiles.
    for (const int64_t first : firsts) {
      if (transform_patches(signal, first, patches + count * tile_pitch_)) {
        firsts[count++] = first;
      } else {
        convolve_plainly(signal, first, finish, scratch);
      }
    }
    std::array<const float*, most_tiles> starts;
    const RowTable rows = rows_of(patches, tile_pitch_, count, cut_.pieces * image.channels, starts.data());
    // Short products take few rows at a time, so that fetches come in small bursts.
    const int64_t parts = rows.depth <= 128 ? 4 : 1;
    const int64_t grain = cpu.gemm->of_width(transformed.width_of(0)).tile_rows;
    const auto transform_sums = leaves_.transform_sums[cut_.taps - SignalLeaves::least_taps];
    for (int64_t p = 0; p < transformed.count(); ++p) {
      const int64_t width = transformed.width_of(p);
      const auto multiply_strip = cpu.gemm->of_width(width).multiply;
      for (int64_t point = 0; point < points; ++point) {
        for (int64_t part = 0; part < parts; ++part) {
          const Interval some = share_of(count, part, parts, grain);
          ahead.fetch((p * points + point) * parts + part, transformed.count() * points * parts);
          multiply_strip({{rows.starts + some.begin, some.size(), 1, rows.depth, point * point_pitch_},
                          transformed.panel(p) + point * width * rows.depth,
                          width,
                          nullptr,
                          {sums + some.begin * sums_pitch() + point * width, sums_pitch()}});
        }
      }
      const Interval columns = transformed.columns_of({p, p + 1});
      for (int64_t i = 0; i < count; ++i) {
        transform_sums(sums + i * sums_pitch(), width, columns.size(),
                       finish_of(finish, signal, firsts[i], columns.begin), outputs_from(firsts[i]));
      }
    }
  }

  void convolve_plainly(int64_t signal, int64_t first, const Finish& finish, Scratch scratch) const {
    const int64_t outputs = outputs_from(first);
    auto* starts = scratch.take<const float*>(image.taps() * points);
    for (int64_t i = 0; i < image.taps() * outputs; ++i) starts[i] = pixel(signal, first, i / outputs + i % outputs);
    multiply(cpu, {starts, outputs, image.taps(), image.channels}, plain, {0, plain.count()},
             finish_of(finish, signal, first, 0), scratch.rest());
  }

  const SignalLeaves& leaves_;
  Cut cut_;
  int64_t block_;  // In outputs.
  int64_t point_pitch_;
  int64_t tile_pitch_;
};

// A filter's polynomial at a point, over the product of that point's distances from the others, is a sum of its taps
// with these weights.
std::array<float, points> filter_weights(size_t point, int64_t taps) {
  std::array<float, points> weights{};
  const auto& finite = SignalLeaves::finite_points;
  if (point == finite.size()) {
    weights[taps - 1] = 1;
    return weights;
  }
  double weight = 1;
  for (const double other : finite) weight /= other == finite[point] ? 1 : finite[point] - other;
  for (int64_t tap = 0; tap < taps; ++tap, weight *= finite[point]) weights[tap] = static_cast<float>(weight);
  return weights;
}

class SignalWinograd final : public Winograd {
 public:
  SignalWinograd(Device& device, const Panels& plain, int64_t taps)
      : Winograd(device, plain, taps, points * cheapest_cut(taps).pieces), cut_(cheapest_cut(taps)) {}

  bool seems_faster(const WindowedImage& image) const override {
    // In cycles. The tiles at both ends meet the pads, so the guard gives them to plain arithmetic, a few rows at a
    // time.
    constexpr double transform_cycles = 30;
    const auto lanes = static_cast<double>(plain().lanes);
    const auto filters = static_cast<double>(plain().floats() / taps());
    const auto vectors = static_cast<double>(cut_.pieces * image.channels + plain().columns) / lanes;
    const double direct = static_cast<double>(taps()) * filters / (2 * lanes);
    const double own = cut_.products_an_output() * filters / (1.8 * lanes) +
                       vectors * transform_cycles / static_cast<double>(cut_.outputs());
    const auto pixels = static_cast<double>(image.pixels());
    const auto ends =
        static_cast<double>(image.batch * 2 * (image.across.pad + cut_.outputs() * image.across.dilation));
    const double reading = static_cast<double>(points * cut_.pieces) * filters / filter_floats_a_cycle();
    return (pixels * own + ends * direct + reading) * least_gain() <= pixels * direct;
  }

  Task task(const View& input, const WindowedImage& image, Epilogue epilogue, int threads) const override {
    const Tiler tiler({device().cpu, input, image, plain(), transformed(), std::move(epilogue)});
    const int64_t wanted = divide_up(tiler.blocks(), tiler.blocks_a_band());
    const int64_t bands = std::min(tiler.blocks(), round_up(wanted, divide_up(threads, image.batch)));
    const double flops = flops_of(image);
    return {"winograd", flops, tiler.scratch_bytes(), [=, parts = image.batch * bands](const Workspace& workspace) {
              parallel(workspace.executor, flops / 64, parts, [&](Interval some, int thread) {
                for (int64_t i = some.begin; i < some.end; ++i) {
                  tiler.convolve(i / bands, share_of(tiler.blocks(), i % bands, bands),
                                 Scratch(workspace.scratch(thread)));
                }
              });
            }};
  }

 private:
  void transform_panel(const float* from, int64_t run, float* to) const override {
    const auto blend = lanewise_leaves(device().cpu.isa).blend;
    for (size_t point = 0; point < points; ++point) {
      const auto weights = filter_weights(point, cut_.taps);
      for (int64_t first = 0; first < taps(); first += cut_.taps, to += run) {
        std::array<const float*, points> rows;
        const int64_t count = std::min(cut_.taps, taps() - first);
        blend(rows_of(from + first * run, run, count, 0, rows.data()).starts, weights.data(), count, run, to);
      }
    }
  }

  Cut cut_;
};

}  // namespace

std::shared_ptr<Winograd> signal_winograd(Device& device, const Panels& plain, const Window& window) {
  if (window.strides[0] != 1 || window.kernel[0] < SignalLeaves::least_taps) return nullptr;
  return std::make_shared<SignalWinograd>(device, plain, window.kernel[0]);
}

}  // namespace sprat::cpu
