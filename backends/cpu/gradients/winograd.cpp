// The gradients of a 3x3 convolution by Winograd's algorithm. Neither operand is known before a run, so each run checks
// them, and uses plain arithmetic if they are not safe.

#include "backends/cpu/winograd.hpp"

#include <atomic>
#include <numeric>

#include "backends/cpu/copy.hpp"
#include "backends/cpu/gemm.hpp"
#include "backends/cpu/gradients/gradients.hpp"
#include "backends/cpu/gradients/runs.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/core/counted.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t taps = 9;
constexpr int64_t tile = WinogradLeaves::tile;
constexpr int64_t points = WinogradLeaves::points;

int64_t tiles_of(const WindowedImage& image) {
  return image.batch * divide_up(image.down.output, tile) * divide_up(image.across.output, tile);
}

class Windows final : public GemmRows {
 public:
  Windows(const View& source, const WindowedImage& image) : image_(image), zeros_(image.channels) {
    input = source;
    rows = image.pixels();
    segments = image.taps();
  }

  void locate(const float* source, int64_t /*batch*/, Interval pixels, const float** starts,
              float* /*room*/) const override {
    image_.locate(source, pixels, zeros_.data(), starts);
  }

 private:
  WindowedImage image_;
  CountedVector<float> zeros_;
};

// The forward algorithm's transpose: x and y are transformed tile by tile, each point's products are summed over the
// tiles, and those sums are transformed to taps. It takes one round of tiles at a time. All threads share each round,
// unless a short one fits in L2. Then each thread takes bands of rounds alone, and the bands' sums are added up.
class WeightGradient {
 public:
  static constexpr int64_t round_tiles = 128;

  WeightGradient(const Cpu& cpu, Binder& binder, const Convolved& conv)
      : cpu_(cpu),
        leaves_(winograd_leaves(cpu.isa)),
        conv_(conv),
        image_(conv.image()),
        bands_(count_bands()),
        rounds_(divide_up(tiles_of(image_), bands_ > 1 ? short_round_tiles : round_tiles)),
        depth_(divide_up(tiles_of(image_), rounds_) | 1),
        row_pitch_(Winograd::odd_lines(depth_)),
        shape_(Panels::shaped(cpu, points * depth_, conv.filters())),
        memory_(binder.floats({bands_ > 1 ? bands_ * conv.weights.count() : round_floats()})),
        zeros_(std::max(image_.channels, shape_.columns)) {}

  size_t scratch_bytes() const {
    return Scratch::bytes_for<float>(bands_ > 1 ? round_floats() : 0) +
           std::max(Scratch::bytes_for<float>(group_tiles * patch_pitch),
                    Scratch::bytes_for<float>(block_rows * sums_pitch()) + Scratch::bytes_for<float*>(block_rows));
  }

  // False if x and y turn out not to be safe.
  bool run(const Workspace& workspace) const {
    if (looks_handmade(conv_.x) && looks_handmade(conv_.y)) return false;
    const double cycles = conv_.flops() / 128;
    if (bands_ == 1) {
      return sum_rounds({0, rounds_}, memory_.data(), conv_.weights.data(), [&](int64_t count, auto body) {
        parallel(workspace.executor, cycles / static_cast<double>(rounds_), count,
                 [&](Interval some, int thread) { body(some, Scratch(workspace.scratch(thread))); });
      });
    }
    const int64_t weights = conv_.weights.count();
    std::atomic<bool> is_safe = true;
    parallel(workspace.executor, cycles, bands_, [&](Interval bands, int thread) {
      Scratch scratch(workspace.scratch(thread));
      auto* memory = scratch.take<float>(round_floats());
      const auto alone = [&](int64_t count, auto body) { body({0, count}, scratch); };
      for (int64_t band = bands.begin; band < bands.end && is_safe; ++band) {
        if (!sum_rounds(share_of(rounds_, band, bands_), memory, memory_.data() + band * weights, alone))
          is_safe = false;
      }
    });
    if (!is_safe) return false;
    add_bands(gradient_leaves(cpu_.isa), workspace.executor, memory_.data(), bands_,
              {conv_.weights.data(), static_cast<size_t>(weights)});
    return true;
  }

 private:
  struct Round {
    Interval tiles;
    float* panels;    // Of y.
    float* rows;      // Of x: [points][channels][tiles].
    float* loudness;  // Of each tile of x, and then of y.
    float* weights;
    bool is_first;
  };

  static constexpr int64_t short_round_tiles = 47;
  static constexpr int64_t group_tiles = 16;  // They fill a cache line of each row.
  static constexpr int64_t group_channels = 32;
  static constexpr int64_t patch_pitch = points * group_channels + 16;
  static constexpr int64_t block_rows = 36;

  int64_t count_bands() const {
    constexpr int64_t least_bands = 4;
    constexpr int64_t most_bands = 32;
    const int64_t round_bytes = short_round_tiles * points * (image_.channels + conv_.filters()) * sizeof(float);
    const int64_t bands = std::min(tiles_of(image_) / (2 * short_round_tiles), most_bands);
    return round_bytes <= 4 * cpu_.l2_bytes && bands >= least_bands ? bands / least_bands * least_bands : 1;
  }

  int64_t row_floats() const { return points * image_.channels * row_pitch_; }
  int64_t round_floats() const { return shape_.floats() + row_floats() + 2 * depth_; }

  // `share(count, body)` calls `body(items, scratch)` on intervals that cover [0, count).
  template <class Share>
  bool sum_rounds(Interval rounds, float* memory, float* weights, Share share) const {
    const int64_t blocks = divide_up(image_.channels, block_rows);
    float* rows = memory + shape_.floats();
    for (int64_t number = rounds.begin; number < rounds.end; ++number) {
      const Round round{share_of(tiles_of(image_), number, rounds_),
                        memory,
                        rows,
                        rows + row_floats(),
                        weights,
                        number == rounds.begin};
      const int64_t tiles = round.tiles.size();
      share(divide_up(tiles, group_tiles), [&](Interval groups, Scratch scratch) {
        for (int64_t first = groups.begin * group_tiles; first < groups.end * group_tiles; first += group_tiles) {
          const Interval group{first, std::min(tiles, first + group_tiles)};
          transform_x(round, group, scratch.rest<float>());
          transform_y(round, group);
        }
      });
      if (!is_even(round.loudness, tiles) || !is_even(round.loudness + depth_, tiles)) return false;
      share(blocks * shape_.count(), [&](Interval parts, Scratch scratch) {
        for (int64_t part = parts.begin; part < parts.end; ++part) {
          add_products(round, share_of(image_.channels, part / shape_.count(), blocks), part % shape_.count(), scratch);
        }
      });
    }
    return true;
  }

  // Whoever gives integers expects exact sums.
  static bool looks_handmade(const View& dense) {
    return Panels{.data = dense.data(), .depth = dense.count(), .columns = 1, .width = 1, .lanes = 1}.look_handmade();
  }

  // Errors are relative to the largest values of a tile, and reach even those taps that do not read them. So no tile
  // may be much louder than the mean.
  static bool is_even(const float* loudness, int64_t tiles) {
    constexpr float widest_range = 16;
    constexpr float far_from_overflow = 0x1p50F;
    const float total = std::reduce(loudness, loudness + tiles);
    return total < far_from_overflow &&
           *std::max_element(loudness, loudness + tiles) * static_cast<float>(tiles) <= widest_range * total;
  }

  int64_t sums_pitch() const { return Winograd::odd_lines(points * shape_.width); }

  // The square of pixels that starts this far above and left of a tile.
  template <int64_t Side>
  std::array<const float*, Side * Side> square(const View& view, int64_t number, int64_t above, int64_t left) const {
    const int64_t across = divide_up(image_.across.output, tile);
    const int64_t down = divide_up(image_.down.output, tile);
    const int64_t top = number / across % down * tile - above;
    const int64_t first = number % across * tile - left;
    const float* origin = view.data() + number / across / down * view.strides[0];
    std::array<const float*, Side * Side> pixels;
    pixels.fill(zeros_.data());
    for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + Side, view.extents[2]); ++y) {
      for (int64_t x = std::max<int64_t>(first, 0); x < std::min(first + Side, view.extents[3]); ++x) {
        pixels[(y - top) * Side + x - first] = origin + y * view.strides[2] + x * view.strides[3];
      }
    }
    return pixels;
  }

  void transform_x(const Round& round, Interval group, float* patches) const {
    std::array<std::array<const float*, points>, group_tiles> squares;
    float* loudness = round.loudness + group.begin;
    for (int64_t i = 0; i < group.size(); ++i) {
      squares[i] = square<WinogradLeaves::patch>(conv_.x, round.tiles.begin + group.begin + i, image_.down.pad,
                                                 image_.across.pad);
      loudness[i] = 0;
    }
    for (int64_t channel = 0; channel < image_.channels; channel += group_channels) {
      const int64_t count = std::min(group_channels, image_.channels - channel);
      for (int64_t i = 0; i < group.size(); ++i) {
        const float* const* pixels = squares[i].data();
        loudness[i] +=
            leaves_.transform_patch(pixels, pixels, count, patches + i * patch_pitch, group_channels).largest;
        for (const float*& pixel : squares[i]) pixel += count;
      }
      for (int64_t point = 0; point < points; ++point) {
        auto* to = reinterpret_cast<std::byte*>(row_of(round, point, channel) + group.begin);
        copy_plane({reinterpret_cast<const std::byte*>(patches + point * group_channels), 1, patch_pitch, to,
                    row_pitch_, 1, count, group.size()},
                   sizeof(float));
      }
    }
  }

  void transform_y(const Round& round, Interval group) const {
    const Panels panels = shape_.at(round.panels);
    for (int64_t i = group.begin; i < group.end; ++i) {
      const auto pixels = square<tile>(conv_.y, round.tiles.begin + i, 0, 0);
      float loudness = 0;
      for (int64_t p = 0; p < panels.count(); ++p) {
        const int64_t width = panels.width_of(p);
        const Interval columns = panels.columns_of({p, p + 1});
        loudness += leaves_.transform_tile(pixels.data(), columns.begin, columns.size(), width,
                                           panels.panel(p) + i * width, depth_ * width);
      }
      round.loudness[depth_ + i] = loudness;
    }
  }

  float* row_of(const Round& round, int64_t point, int64_t channel) const {
    return round.rows + (point * image_.channels + channel) * row_pitch_;
  }

  void add_products(const Round& round, Interval channels, int64_t p, Scratch scratch) const {
    auto* sums = scratch.take<float>(block_rows * sums_pitch());
    auto* starts = scratch.take<const float*>(block_rows);
    const int64_t width = shape_.width_of(p);
    const float* panel = shape_.at(round.panels).panel(p);
    for (int64_t point = 0; point < points; ++point) {
      const RowTable rows =
          rows_of(row_of(round, point, channels.begin), row_pitch_, channels.size(), round.tiles.size(), starts);
      cpu_.gemm->of_width(width).multiply(
          {rows, panel + point * depth_ * width, width, nullptr, {sums + point * width, sums_pitch()}});
    }
    const Interval columns = shape_.columns_of({p, p + 1});
    Finish finish{round.weights + columns.begin, shape_.columns};
    if (!round.is_first) finish.addend = finish.target;
    finish.addend_pitch = finish.pitch;
    for (int64_t i = 0; i < channels.size(); ++i) {
      leaves_.transform_to_taps(sums + i * sums_pitch(), width, columns.size(),
                                finish.at((channels.begin + i) * taps, 0));
    }
  }

  const Cpu& cpu_;
  const WinogradLeaves& leaves_;
  Convolved conv_;
  WindowedImage image_;
  int64_t bands_;
  int64_t rounds_;
  int64_t depth_;  // Room for the tiles of a round. It is odd, so that the points spread over the cache's sets.
  int64_t row_pitch_;
  Panels shape_;  // Its depth is [points][tiles].
  View memory_;   // For a round that threads share, or else for the bands' sums.
  CountedVector<float> zeros_;
};

}  // namespace

bool suits_winograd(const Convolved& conv) {
  const Window& window = conv.window;
  const Extents ones{1, 1};
  return conv.groups == 1 && window.kernel == Extents{3, 3} && window.strides == ones && window.dilations == ones;
}

// At stride 1 it is a convolution of y by the flipped weights.
bool bind_winograd_input_gradient(Device& device, Binder& binder, const Convolved& conv) {
  Window window = conv.window;
  for (int64_t& pad : window.pads_before) pad = 2 - pad;
  const Cpu& cpu = device.cpu;
  const std::shared_ptr<Winograd> winograd =
      image_winograd(device, Panels::shaped(cpu, taps * conv.filters(), conv.channels()), window);
  if (!winograd->seems_faster({conv.y, window, conv.x.extents})) return false;

  const View y = binder.input(0, channels_last(4), Fit::lanes);
  const WindowedImage image(y, window, conv.x.extents);
  const Strided by_tap = conv.weights.reshaped({conv.filters(), conv.channels(), taps}).value().permuted({2, 0, 1});
  const PackedMatrices filters = pack_each_run(cpu, binder, conv.weights.as(by_tap.sliced(0, taps - 1, taps, -1)));
  const View transformed = binder.floats({filters.shape.floats() / taps * points});
  const Epilogue epilogue(cpu.isa, binder, {}, {channels_last(4)});
  const Task fast = winograd->task(y, image, epilogue, binder.threads());
  const Task plain = gemm_task("conv", cpu, binder.threads(), std::make_unique<Windows>(y, image), filters, epilogue);
  const size_t scratch_bytes =
      std::max({fast.scratch_bytes, plain.scratch_bytes, Scratch::bytes_for<float>(image.channels)});
  binder.add({"winograd input gradient", fast.flops, scratch_bytes, [=](const Workspace& workspace) {
                (winograd->take_filters(filters[0].data, transformed.data(), workspace) ? fast : plain).run(workspace);
              }});
  return true;
}

bool winograd_weight_gradient_pays(const Cpu& cpu, const Convolved& conv) {
  // In cycles. Moving an element from channels first to channels last counts too.
  constexpr double x_cycles = 80;
  constexpr double y_cycles = 50;
  constexpr double tap_cycles = 150;
  const WindowedImage image = conv.image();
  const auto lanes = static_cast<double>(cpu.gemm->lanes);
  const auto channels = static_cast<double>(conv.channels());
  const auto filters = static_cast<double>(round_up(conv.filters(), cpu.gemm->lanes));
  const double vectors = channels * filters / lanes;
  const double a_tile = points * vectors / 1.7 + channels * x_cycles + filters * y_cycles;
  const double own =
      static_cast<double>(tiles_of(image)) * a_tile +
      static_cast<double>(divide_up(tiles_of(image), WeightGradient::round_tiles)) * vectors * tap_cycles;
  return own * 1.1 <= static_cast<double>(image.pixels()) * taps * (vectors + channels) / 2;
}

Task winograd_weight_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv, Task plain) {
  const WeightGradient gradient(cpu, binder, conv);
  return {"winograd weight gradient", plain.flops, std::max(gradient.scratch_bytes(), plain.scratch_bytes),
          [gradient, otherwise = std::move(plain.run)](const Workspace& workspace) {
            if (!gradient.run(workspace)) otherwise(workspace);
          }};
}

}  // namespace sprat::cpu
