// Winograd's algorithm for 3x3 filters, which takes a quarter of the multiplications. In a volume, each slice is
// transformed once, and the slices under a window add up as more channels would.

#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/winograd.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t slice_taps = 9;
constexpr int64_t tile = WinogradLeaves::tile;
constexpr int64_t patch = WinogradLeaves::patch;
constexpr int64_t points = WinogradLeaves::points;

using Magnitudes = WinogradLeaves::Magnitudes;

// A tile's outputs along one axis. They lie a dilation apart, so the tiles of a dilated filter interleave.
struct Side {
  Side(const Slide& slide, int64_t index)
      : first(slide.dilation == 1 ? index * tile
                                  : index / slide.dilation * tile * slide.dilation + index % slide.dilation),
        size(slide.output - first >= tile * slide.dilation ? tile : divide_up(slide.output - first, slide.dilation)) {}

  static int64_t count(const Slide& slide) {
    const int64_t span = tile * slide.dilation;
    return slide.output / span * slide.dilation + std::min(slide.dilation, slide.output % span);
  }

  int64_t first;
  int64_t size;
};

struct Tile {
  int64_t image;
  Side rows;
  Side columns;
};

// Transforms, multiplies and transforms back one group of tiles at a time, in L2.
class Tiler : WinogradJob {
 public:
  explicit Tiler(WinogradJob job)
      : WinogradJob(std::move(job)),
        leaves_(winograd_leaves(cpu.isa)),
        dilation_(image.across.dilation),
        across_(Side::count(image.across)),
        down_(Side::count(image.down)),
        point_pitch_(image.channels <= plain.lanes ? plain.lanes : Winograd::odd_lines(image.channels)),
        tile_pitch_(Winograd::odd_lines(points * point_pitch_)) {}

  int64_t tiles() const { return image.batch * down_ * across_; }
  int64_t bytes_a_tile() const { return image.deep.taps * tile_pitch_ * static_cast<int64_t>(sizeof(float)); }

  size_t scratch_bytes(int64_t count) const {
    const int64_t patches = image.deep.taps * count;
    return Scratch::bytes_for<float>(patches * tile_pitch_) + Scratch::bytes_for<Magnitudes>(patches) +
           Scratch::bytes_for<float*>(patches) + Scratch::bytes_for<bool>(count) +
           Scratch::bytes_for<float>(count * sums_pitch()) + Scratch::bytes_for<float*>(image.taps() * tile) +
           multiply_scratch_bytes(plain, tile);
  }

  // The patches of the last few input slices are kept in a ring.
  void convolve(Interval group, Interval slices, Interval panels, Scratch scratch) const {
    const Slide& deep = image.deep;
    const int64_t count = group.size();
    auto* patches = scratch.take<float>(deep.taps * count * tile_pitch_);
    auto* magnitudes = scratch.take<Magnitudes>(deep.taps * count);
    auto* starts = scratch.take<const float*>(deep.taps * count);
    auto* safe = scratch.take<bool>(count);
    int64_t newest = -1;
    for (int64_t z = slices.begin; z < slices.end; ++z) {
      const Interval inside = deep.taps_inside(z);
      std::fill_n(safe, count, true);
      for (int64_t tap = inside.begin; tap < inside.end; ++tap) {
        const int64_t slice = deep.position(z, tap);
        const int64_t first = slice % deep.taps * count;
        if (slice > newest) {
          for_tiles(group, [&](int64_t i, const Tile& at) {
            magnitudes[first + i] = transform_patch(at, slice, patches + (first + i) * tile_pitch_);
          });
          newest = slice;
        }
        rows_of(patches + first * tile_pitch_, tile_pitch_, count, 0, starts + (tap - inside.begin) * count);
        for (int64_t i = 0; i < count; ++i) safe[i] &= Winograd::is_even(magnitudes[first + i]);
      }
      convolve_slice(group, z, panels, {starts, count, inside.size(), image.channels}, safe, scratch);
    }
  }

 private:
  void convolve_slice(Interval group, int64_t z, Interval panels, RowTable rows, const bool* safe,
                      Scratch scratch) const {
    const int64_t count = group.size();
    const int64_t first_tap = image.deep.taps_inside(z).begin;
    auto* sums = scratch.take<float>(count * sums_pitch());
    Finish finish = epilogue.finish();
    finish.scales[0] = plain.scales;
    for (int64_t p = panels.begin; p < panels.end; ++p) {
      const int64_t width = transformed.width_of(p);
      const auto multiply_strip = cpu.gemm->of_width(width).multiply;
      for (int64_t point = 0; point < points; ++point) {
        rows.skip = point * point_pitch_;
        multiply_strip({rows,
                        transformed.panel(p) + (point * image.deep.taps + first_tap) * image.channels * width,
                        width,
                        nullptr,
                        {sums + point * width, sums_pitch()}});
      }
      const Interval columns = transformed.columns_of({p, p + 1});
      for_tiles(group, [&](int64_t i, const Tile& at) {
        if (!safe[i]) return;
        Finish corner = finish.at(pixel(at, z, 0), columns.begin);
        corner.pitch *= dilation_;
        corner.addend_pitch *= dilation_;
        leaves_.transform_sums(sums + i * sums_pitch(), width, columns.size(), corner, image.across.output,
                               at.rows.size, at.columns.size);
      });
    }
    int64_t run = 0;  // The tiles so far in this row of them.
    for_tiles(group, [&](int64_t i, const Tile& at) {
      if (!safe[i]) convolve_plainly(at, z, panels, finish, scratch);
      if (dilation_ == 1 && i + 1 < count && at.columns.first + tile < image.across.output) {
        ++run;
        return;
      }
      for_neighbours(at, z, [&](Interval pixels) {
        epilogue.complete(finish, {pixels.begin - run * tile, pixels.end}, plain.columns_of(panels));
      });
      run = 0;
    });
  }

  int64_t sums_pitch() const { return Winograd::odd_lines(points * transformed.width); }

  // The first output pixel of one of a tile's lines.
  int64_t pixel(const Tile& at, int64_t z, int64_t line) const {
    const int64_t y = at.rows.first + line * dilation_;
    return ((at.image * image.deep.output + z) * image.down.output + y) * image.across.output + at.columns.first;
  }

  // Calls `body` on each run of a tile's output pixels that has no gaps.
  void for_neighbours(const Tile& at, int64_t z, auto body) const {
    const int64_t length = dilation_ == 1 ? at.columns.size : 1;
    for (int64_t line = 0; line < at.rows.size; ++line) {
      for (int64_t x = 0; x < at.columns.size; x += length) {
        body(Interval{0, length}.shifted(pixel(at, z, line) + x * dilation_));
      }
    }
  }

  template <class Body>
  void for_tiles(Interval group, Body body) const {
    int64_t x = group.begin % across_;
    int64_t y = group.begin / across_ % down_;
    int64_t number = group.begin / across_ / down_;
    for (int64_t i = 0; i < group.size(); ++i) {
      body(i, Tile{number, {image.down, y}, {image.across, x}});
      if (++x < across_) continue;
      x = 0;
      if (++y < down_) continue;
      y = 0;
      ++number;
    }
  }

  Magnitudes transform_patch(const Tile& at, int64_t slice, float* to) const {
    Slide down = image.down;
    Slide across = image.across;
    down.taps = across.taps = patch;
    const float* corner = input.data() + at.image * image.image_pitch + slice * image.deep.pitch +
                          down.position(at.rows.first, 0) * down.pitch +
                          across.position(at.columns.first, 0) * across.pitch;
    const Interval rows = down.taps_inside(at.rows.first);
    const Interval columns = across.taps_inside(at.columns.first);
    std::array<const float*, points> pixels;
    if (rows.size() < patch || columns.size() < patch) pixels.fill(zeros.data());
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = columns.begin; x < columns.end; ++x)
        pixels[y * patch + x] = corner + (y * down.pitch + x * across.pitch) * dilation_;
    }
    // Every window of the tile holds the centre of one of the four at its corners.
    const int64_t bottom = at.rows.size * patch;
    const int64_t right = at.columns.size;
    const std::array probes{pixels[patch + 1], pixels[patch + right], pixels[bottom + 1], pixels[bottom + right]};
    return leaves_.transform_patch(pixels.data(), probes.data(), image.channels, to, point_pitch_);
  }

  void convolve_plainly(const Tile& at, int64_t z, Interval panels, const Finish& finish, Scratch scratch) const {
    auto* starts = scratch.take<const float*>(image.taps() * tile);
    for_neighbours(at, z, [&](Interval pixels) {
      image.locate(input.data(), pixels, zeros.data(), starts);
      multiply(cpu, {starts, pixels.size(), image.taps(), image.channels}, plain, panels, finish.at(pixels.begin, 0),
               scratch.rest());
    });
  }

  const WinogradLeaves& leaves_;
  int64_t dilation_;
  int64_t across_;
  int64_t down_;
  int64_t point_pitch_;
  int64_t tile_pitch_;
};

class ImageWinograd final : public Winograd {
 public:
  ImageWinograd(Device& device, const Panels& plain, int64_t slices)
      : Winograd(device, plain, slices * slice_taps, slices * points) {}

  bool seems_faster(const WindowedImage& image) const override;
  Task task(const View& input, const WindowedImage& image, Epilogue epilogue, int threads) const override;

 private:
  void transform_panel(const float* from, int64_t run, float* to) const override {
    const int64_t slices = taps() / slice_taps;
    std::vector<float> by_tap(slices > 1 ? taps() * run : 0);  // [taps][slices], and not [slices][taps].
    for (int64_t i = 0; i * run < std::ssize(by_tap); ++i) {
      std::copy_n(from + (i % slices * slice_taps + i / slices) * run, run, by_tap.data() + i * run);
    }
    winograd_leaves(device().cpu.isa).transform_filters(slices > 1 ? by_tap.data() : from, slices * run, to);
  }
};

bool ImageWinograd::seems_faster(const WindowedImage& image) const {
  // In cycles.
  constexpr double transform_cycles = 170;
  const auto lanes = static_cast<double>(plain().lanes);
  const auto filters = static_cast<double>(plain().floats() / slice_taps);
  const auto vectors =
      static_cast<double>(divide_up(image.channels, plain().lanes) + divide_up(plain().columns, plain().lanes));
  const auto tiles =
      static_cast<double>(image.batch * image.deep.output * Side::count(image.down) * Side::count(image.across));
  const double direct = (image.reads_many_pads() ? image.share_inside() : 1) * static_cast<double>(image.pixels()) *
                        slice_taps * filters / (2 * lanes);
  const double own = tiles * (points * filters / (1.8 * lanes) + vectors * transform_cycles) +
                     points * filters / filter_floats_a_cycle();
  return own * least_gain() <= direct;
}

Task ImageWinograd::task(const View& input, const WindowedImage& image, Epilogue epilogue, int threads) const {
  const Cpu& cpu = device().cpu;
  const Tiler tiler({cpu, input, image, plain(), transformed(), std::move(epilogue)});
  const int64_t grain = cpu.gemm->of_width(plain().width_of(0)).tile_rows;
  const int64_t grains = divide_up(tiler.tiles(), grain);
  const int64_t group_tiles = std::clamp<int64_t>(cpu.l2_bytes / 2 / tiler.bytes_a_tile(), 24, 48);
  int64_t groups = divide_up(tiler.tiles(), group_tiles + grain / 2);
  // Each stack of slices transforms its neighbours' outermost ones again, so none is thin.
  constexpr int64_t least_slices = 8;
  const int64_t slices = image.deep.output;
  const int64_t stacks = std::clamp<int64_t>(slices / least_slices, 1, threads);
  // With too few tiles to go round, threads share the filters instead, and each transforms the tiles for itself.
  const int64_t shares = std::min(plain().count(), divide_up(threads, groups * stacks));
  if (shares == 1 && (stacks == 1 || stacks < threads)) groups = std::min(grains, round_up(groups, threads));
  const double flops = flops_of(image);
  const int64_t panels = plain().count();

  return {"winograd", flops, tiler.scratch_bytes(divide_up(grains, groups) * grain), [=](const Workspace& workspace) {
            parallel(workspace.executor, flops / 64, groups * stacks * shares, [&](Interval parts, int thread) {
              for (int64_t part = parts.begin; part < parts.end; ++part) {
                tiler.convolve(share_of(tiler.tiles(), part % groups, groups, grain),
                               share_of(slices, part / groups % stacks, stacks),
                               share_of(panels, part / groups / stacks, shares), Scratch(workspace.scratch(thread)));
              }
            });
          }};
}

}  // namespace

std::shared_ptr<Winograd> image_winograd(Device& device, const Panels& plain, const Window& window) {
  const auto ends_in = [](const Extents& sizes, int64_t size) {
    return sizes.back() == size && sizes.rbegin()[1] == size;
  };
  const bool is_even =
      ends_in(window.dilations, window.dilations.back()) && (window.rank() == 2 || window.dilations[0] == 1);
  if (!ends_in(window.kernel, 3) || !ends_in(window.strides, 1) || !is_even) return nullptr;
  return std::make_shared<ImageWinograd>(device, plain, count_of(window.kernel) / slice_taps);
}

}  // namespace sprat::cpu
