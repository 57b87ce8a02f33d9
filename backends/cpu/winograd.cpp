#include "backends/cpu/winograd.hpp"

#include <cmath>

#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/winograd.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t taps = 9;
constexpr int64_t tile = WinogradLeaves::tile;
constexpr int64_t patch = WinogradLeaves::patch;
constexpr int64_t points = WinogradLeaves::points;

// Errors are relative to the largest value in a patch, so no window may be much fainter than that.
constexpr float widest_input_range = 32;
constexpr float widest_channel_range = 64;

// A channel with far larger weights than most may have values too small for the guard on the input to notice.
bool has_loud_channel(const Panels& plain) {
  const int64_t channels = plain.depth / taps;
  std::vector<float> loudness(channels);
  for (int64_t p = 0; p < plain.count(); ++p) {
    const float* weights = plain.panel(p);
    for (int64_t row = 0; row < plain.depth; ++row) {
      std::array<float, 4> largest{};  // Four at a time, for the vectorizer.
      for (const float* end = weights + plain.width_of(p); weights < end; weights += 4) {
        for (int i = 0; i < 4; ++i) largest[i] = std::max(largest[i], std::abs(weights[i]));
      }
      loudness[row % channels] = std::max(loudness[row % channels], std::ranges::max(largest));
    }
  }
  std::ranges::sort(loudness);
  return loudness.back() > widest_channel_range * loudness[channels * 3 / 4];
}

struct Tile {
  int64_t image;
  Interval rows;
  Interval columns;
};

// Transforms, multiplies and transforms back one group of tiles at a time, in L2.
class Tiler {
 public:
  Tiler(const Cpu& cpu, View input, const WindowedImage& image, const Panels& plain, const Panels& transformed,
        Epilogue epilogue)
      : cpu_(cpu),
        leaves_(winograd_leaves(cpu.isa)),
        input_(std::move(input)),
        image_(image),
        plain_(plain),
        transformed_(transformed),
        epilogue_(std::move(epilogue)),
        zeros_(image.channels),
        across_(divide_up(image.across.output, tile)),
        down_(divide_up(image.down.output, tile)),
        point_pitch_(odd_lines(image.channels)),
        tile_pitch_(odd_lines(points * point_pitch_)) {}

  int64_t tiles() const { return image_.batch * down_ * across_; }
  int64_t bytes_a_tile() const { return tile_pitch_ * static_cast<int64_t>(sizeof(float)); }

  size_t scratch_bytes(int64_t count) const {
    return Scratch::bytes_for<float>(count * tile_pitch_) + Scratch::bytes_for<float>(count * sums_pitch()) +
           Scratch::bytes_for<float*>(count) + Scratch::bytes_for<bool>(count) + multiply_scratch_bytes(plain_, tile);
  }

  void convolve(Interval group, Interval panels, Scratch scratch) const {
    const int64_t count = group.size();
    auto* patches = scratch.take<float>(count * tile_pitch_);
    auto* sums = scratch.take<float>(count * sums_pitch());
    RowTable rows = rows_of(patches, tile_pitch_, count, image_.channels, scratch.take<const float*>(count));
    auto* safe = scratch.take<bool>(count);
    Finish finish = epilogue_.finish();
    finish.scales[0] = plain_.scales;

    for_tiles(group, [&](int64_t i, const Tile& at) { safe[i] = transform_patch(at, patches + i * tile_pitch_); });
    for (int64_t p = panels.begin; p < panels.end; ++p) {
      const int64_t width = transformed_.width_of(p);
      const auto multiply_strip = cpu_.gemm->of_width(width).multiply;
      for (int64_t point = 0; point < points; ++point) {
        rows.skip = point * point_pitch_;
        multiply_strip({rows,
                        transformed_.panel(p) + point * image_.channels * width,
                        width,
                        nullptr,
                        {sums + point * width, sums_pitch()}});
      }
      const Interval columns = transformed_.columns_of({p, p + 1});
      for_tiles(group, [&](int64_t i, const Tile& at) {
        if (!safe[i]) return;
        leaves_.transform_sums(sums + i * sums_pitch(), width, columns.size(),
                               finish.at(pixel(at, at.rows.begin), columns.begin), image_.across.output, at.rows.size(),
                               at.columns.size());
      });
    }
    int64_t run = 0;  // The tiles so far in this row of them.
    for_tiles(group, [&](int64_t i, const Tile& at) {
      if (!safe[i]) convolve_plainly(at, panels, finish, scratch.rest());
      if (i + 1 < count && at.columns.end < image_.across.output) {
        ++run;
        return;
      }
      for (int64_t y = at.rows.begin; y < at.rows.end; ++y) {
        epilogue_.complete(finish, {pixel(at, y) - run * tile, pixel(at, y) + at.columns.size()},
                           plain_.columns_of(panels));
      }
      run = 0;
    });
  }

 private:
  // Rows an odd number of cache lines apart spread over all of the cache's sets.
  static int64_t odd_lines(int64_t floats) {
    return floats <= 96 ? round_up(floats, 16) : (divide_up(floats, 16) | 1) * 16;
  }
  int64_t sums_pitch() const { return odd_lines(points * transformed_.width); }

  // The first output pixel of a tile's line `y`.
  int64_t pixel(const Tile& at, int64_t y) const {
    return (at.image * image_.down.output + y) * image_.across.output + at.columns.begin;
  }

  template <class Body>
  void for_tiles(Interval group, Body body) const {
    int64_t x = group.begin % across_;
    int64_t y = group.begin / across_ % down_;
    int64_t image = group.begin / across_ / down_;
    for (int64_t i = 0; i < group.size(); ++i) {
      body(i, Tile{image,
                   {y * tile, std::min(image_.down.output, (y + 1) * tile)},
                   {x * tile, std::min(image_.across.output, (x + 1) * tile)}});
      if (++x < across_) continue;
      x = 0;
      if (++y < down_) continue;
      y = 0;
      ++image;
    }
  }

  // Returns whether the tile is safe.
  bool transform_patch(const Tile& at, float* to) const {
    const Slide& down = image_.down;
    const Slide& across = image_.across;
    const int64_t top = at.rows.begin - down.pad;
    const int64_t left = at.columns.begin - across.pad;
    const float* corner = input_.data() + at.image * image_.image_pitch + top * down.pitch + left * across.pitch;
    const Interval rows{std::max<int64_t>(0, -top), std::min(patch, down.input - top)};
    const Interval columns{std::max<int64_t>(0, -left), std::min(patch, across.input - left)};
    std::array<const float*, points> pixels;
    if (rows.size() < patch || columns.size() < patch) pixels.fill(zeros_.data());
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = columns.begin; x < columns.end; ++x)
        pixels[y * patch + x] = corner + y * down.pitch + x * across.pitch;
    }
    // Every window of the tile holds the centre of one of the four at its corners.
    const int64_t bottom = at.rows.size() * patch;
    const int64_t right = at.columns.size();
    const std::array probes{pixels[patch + 1], pixels[patch + right], pixels[bottom + 1], pixels[bottom + right]};
    const auto [largest, faintest] =
        leaves_.transform_patch(pixels.data(), probes.data(), image_.channels, to, point_pitch_);
    constexpr float far_from_overflow = 0x1p100F;
    return largest <= widest_input_range * faintest && largest < far_from_overflow;
  }

  void convolve_plainly(const Tile& at, Interval panels, const Finish& finish, std::byte* scratch) const {
    std::array<const float*, taps * tile> starts;
    for (int64_t y = at.rows.begin; y < at.rows.end; ++y) {
      const int64_t first = pixel(at, y);
      image_.locate(input_.data(), {first, first + at.columns.size()}, zeros_.data(), starts.data());
      multiply(cpu_, {starts.data(), at.columns.size(), taps, image_.channels}, plain_, panels, finish.at(first, 0),
               scratch);
    }
  }

  const Cpu& cpu_;
  const WinogradLeaves& leaves_;
  View input_;
  WindowedImage image_;
  Panels plain_;
  Panels transformed_;
  Epilogue epilogue_;
  std::vector<float> zeros_;
  int64_t across_;
  int64_t down_;
  int64_t point_pitch_;
  int64_t tile_pitch_;
};

}  // namespace

bool Winograd::can_run(const Conv& conv) {
  const Window& window = conv.window;
  return conv.groups == 1 && window.kernel == Extents(2, 3) && window.strides == Extents(2, 1) &&
         window.dilations == Extents(2, 1);
}

bool Winograd::seems_faster(const WindowedImage& image) const {
  // In cycles. Transformed filters are four times as large, and usually come from memory.
  constexpr double transform_cycles = 170;
  constexpr double filter_floats_a_cycle = 1;
  constexpr double least_gain = 1.25;  // Pairs or skipping zeros give as much, with no more memory.
  const auto lanes = static_cast<double>(plain_.lanes);
  const auto filters = static_cast<double>(plain_.floats() / taps);
  const auto vectors =
      static_cast<double>(divide_up(image.channels, plain_.lanes) + divide_up(plain_.columns, plain_.lanes));
  const auto tiles =
      static_cast<double>(image.batch * divide_up(image.down.output, tile) * divide_up(image.across.output, tile));
  const double plain = static_cast<double>(image.pixels()) * taps * filters / (2 * lanes);
  const double own = tiles * (points * filters / (1.8 * lanes) + vectors * transform_cycles) +
                     points * filters / filter_floats_a_cycle;
  return own * least_gain <= plain;
}

bool Winograd::is_safe(const WindowedImage& image) {
  if (image.taps() != taps) return false;
  std::call_once(once_, [&] { transform_filters(); });
  return transformed_.data != nullptr;
}

void Winograd::transform_filters() {
  if (!plain_.finite || plain_.look_handmade() || has_loud_channel(plain_)) return;
  const int64_t channels = plain_.depth / taps;
  Panels transformed = plain_;
  transformed.depth = points * channels;
  transformed.data = reinterpret_cast<float*>(device_.weights.allocate(transformed.floats())->data);
  const auto transform = winograd_leaves(device_.cpu.isa).transform_filters;
  parallel(device_.executor, static_cast<double>(transformed.floats()), plain_.count(), [&](Interval panels, int) {
    for (int64_t p = panels.begin; p < panels.end; ++p) {
      transform(plain_.panel(p), channels * plain_.width_of(p), transformed.panel(p));
    }
  });
  transformed_ = transformed;
}

Task Winograd::task(const View& input, const WindowedImage& image, Epilogue epilogue, int threads) const {
  const Cpu& cpu = device_.cpu;
  const Tiler tiler(cpu, input, image, plain_, transformed_, std::move(epilogue));
  const int64_t grain = cpu.gemm->of_width(plain_.width_of(0)).tile_rows;
  const int64_t grains = divide_up(tiler.tiles(), grain);
  const int64_t group_tiles = std::clamp<int64_t>(cpu.l2_bytes / 2 / tiler.bytes_a_tile(), 24, 48);
  int64_t groups = divide_up(tiler.tiles(), group_tiles + grain / 2);
  // With too few tiles to go round, threads share the filters instead, and each transforms the tiles for itself.
  const int64_t shares = std::min(plain_.count(), divide_up(threads, groups));
  if (shares == 1) groups = std::min(grains, round_up(groups, threads));
  const double flops = 2 * static_cast<double>(image.pixels() * plain_.depth * plain_.columns);
  const int64_t panels = plain_.count();

  return {"winograd", flops, tiler.scratch_bytes(divide_up(grains, groups) * grain), [=](const Workspace& workspace) {
            parallel(workspace.executor, flops / 64, groups * shares, [&](Interval parts, int thread) {
              for (int64_t part = parts.begin; part < parts.end; ++part) {
                tiler.convolve(share_of(tiler.tiles(), part % groups, groups, grain),
                               share_of(panels, part / groups, shares), Scratch(workspace.scratch(thread)));
              }
            });
          }};
}

}  // namespace sprat::cpu
