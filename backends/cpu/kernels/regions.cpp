// The RoI operators. The taps of a region's bins are worked out once, and then serve many channels.

#include "backends/cpu/simd/regions.hpp"

#include "backends/cpu/copy.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/sampling/regions.hpp"

namespace sprat::cpu {
namespace {

using Kind = RegionPool::Kind;

constexpr int64_t tile_bins = 256;
constexpr int64_t usual_taps = 16;  // Of a bin.

// Lists the taps of one side after another.
class TapList {
 public:
  // In a sum, taps that read one pixel can be merged.
  TapList(BinTap* memory, bool merges) : end_(memory), merges_(merges) {}

  std::span<const BinTap> add(const auto& side, int64_t stride) {
    BinTap* const begin = end_;
    side.for_each([&](int64_t position, auto weight) {
      const BinTap tap{position * stride, static_cast<float>(weight)};
      for (int back = 1; merges_ && back <= std::min<int64_t>(end_ - begin, 2); ++back) {
        if (end_[-back].offset != tap.offset) continue;
        end_[-back].weight += tap.weight;
        return;
      }
      *end_++ = tap;
    });
    return {begin, end_};
  }

 private:
  BinTap* end_;
  bool merges_;
};

// Pools some channels of some rows of bins, for all regions.
class RegionPooler {
 public:
  RegionPooler(Binder& binder, const RegionPool& op, const RegionLeaves& leaves)
      : op_(op),
        leaves_(leaves),
        rules_(op.rules(binder.facts())),
        regions_(binder.input(1, {0, 1}, Fit::dense)),
        images_(binder.input(2, {0}, Fit::dense)),
        tile_columns_(std::min(op.bins[1], tile_bins)),
        tile_rows_(std::min(op.bins[0], tile_bins / tile_columns_)) {
    if (rules_.parts > 0) shifts_ = binder.input(3, all_axes(4), Fit::dense);
  }

  // `source` is as RegionPool::by_bin gives it. It and `target` may be slices that start at this row of bins.
  Task task(const View& source, const View& target, int64_t first_row = 0) {
    source_ = source;
    target_ = target;
    first_row_ = first_row;
    return op_.visit_region<float>([&]<class Region>(std::type_identity<Region>) {
      const size_t scratch_bytes = Scratch::bytes_for<float>(tile_bins * leaves_.block) +
                                   Scratch::bytes_for<BinTaps>(tile_bins) + Scratch::bytes_for<BinTap>(room<Region>());
      return Task{"regions", 0, scratch_bytes, [self = *this](const Workspace& space) { self.run<Region>(space); }};
    });
  }

 private:
  // Whole rows of bins, or part of one.
  struct Tile {
    int64_t region;
    Interval rows;
    Interval columns;
  };

  // For the taps of a tile.
  template <class Region>
  int64_t room() const {
    const int64_t bins = tile_rows_ * tile_columns_;
    return (Region::grid ? tile_rows_ : bins) * most_taps(rules_, 0) +
           (Region::grid ? tile_columns_ : bins) * most_taps(rules_, 1);
  }

  template <class Region>
  void run(const Workspace& workspace) const {
    const int64_t count = images_.count();
    op_.check(regions_.data(), std::span(images_.data<int64_t>(), count), source_.extents[0]);
    const int64_t rows = target_.extents[2];
    const int64_t down = divide_up(rows, tile_rows_);
    const int64_t across = divide_up(op_.bins[1], tile_columns_);
    const int64_t cycles = 2 * target_.count() + 50 * count * rows * op_.bins[1];
    parallel(workspace.executor, static_cast<double>(cycles), count * down * across, [&](Interval share, int thread) {
      for (int64_t i = share.begin; i < share.end; ++i) {
        const Tile tile{i / across / down, share_of(rows, i / across % down, down),
                        share_of(op_.bins[1], i % across, across)};
        pool<Region>(tile, Scratch(workspace.scratch(thread)));
      }
    });
  }

  template <class Region>
  void pool(const Tile& tile, Scratch scratch) const {
    const Region region{rules_, regions_.data() + tile.region * Region::coordinates};
    const float* shifts = rules_.parts > 0 ? shifts_.data() + tile.region * shifts_.strides[0] : nullptr;
    const auto bin_at = [&](int64_t row, int64_t column) {
      return region.bin(static_cast<int>(first_row_ + row), static_cast<int>(column), [=](int i) { return shifts[i]; });
    };
    float* to = target_.data() + tile.region * target_.strides[0] + tile.rows.begin * target_.strides[2] +
                tile.columns.begin * target_.strides[3];
    auto* results = scratch.take<float>(tile_bins * leaves_.block);
    auto* bins = scratch.take<BinTaps>(tile_bins);
    TapList taps(scratch.rest<BinTap>(), !rules_.maximum);
    const int64_t width = tile.columns.size();
    int64_t count = 0;
    for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
      for (int64_t column = tile.columns.begin; column < tile.columns.end; ++column, ++count) {
        BinTaps& bin = bins[count];
        bin.offset = row * source_.strides[2] + column * source_.strides[3];
        if constexpr (Region::grid) {
          bin.rows = column > tile.columns.begin ? bins[count - 1].rows
                                                 : taps.add(bin_at(row, column).down, source_.strides[4]);
          bin.columns =
              count >= width ? bins[count - width].columns : taps.add(bin_at(row, column).across, source_.strides[5]);
        } else {
          const auto [down, across] = bin_at(row, column);
          if (op_.kind == Kind::deformable_count) to[count] = static_cast<float>(down.reading() * across.reading());
          bin.rows = taps.add(down, source_.strides[4]);
          bin.columns = taps.add(across, source_.strides[5]);
        }
      }
    }
    if (op_.kind != Kind::deformable_count) fold({bins, bins + count}, tile.region, results, to);
  }

  // If the target's channels are not last, each block of them goes through `results`, and is transposed from there.
  void fold(std::span<const BinTaps> bins, int64_t region, float* results, float* to) const {
    const auto leaf = rules_.maximum ? leaves_.max : leaves_.sum;
    const float* image = source_.data() + images_.data<int64_t>()[region] * source_.strides[0];
    const int64_t step = source_.strides[1];
    const int64_t channels = target_.extents[1];
    const int64_t plane = target_.strides[1];
    if (plane == 1) return leaf({bins, image, step, channels, to, target_.strides[3]});
    for (int64_t first = 0; first < channels; first += leaves_.block) {
      const int64_t count = std::min(leaves_.block, channels - first);
      leaf({bins, image + first * step, step, count, results, count});
      copy_plane({reinterpret_cast<const std::byte*>(results), 1, count,
                  reinterpret_cast<std::byte*>(to + first * plane), plane, 1, count, std::ssize(bins)},
                 sizeof(float));
    }
  }

  RegionPool op_;
  const RegionLeaves& leaves_;
  geometry::Rules rules_;
  View regions_;
  View images_;
  View shifts_;
  int64_t tile_columns_;
  int64_t tile_rows_;
  View source_;
  View target_;
  int64_t first_row_ = 0;
};

// Puts the channels last, a slab at a time, so that each slab is still in the cache while all regions read it.
// The bins of a position-sensitive pool read different channels, so there a slab is one row of them.
void pool_slabs(Binder& binder, RegionPooler pooler, const View& source, const View& target, bool by_rows) {
  constexpr int64_t slab_floats = 1 << 20;
  constexpr int64_t grain = 32;
  const int axis = by_rows ? 2 : 1;
  const Strided distinct = by_rows ? Strided(source) : source.sliced(2, 0, 1).sliced(3, 0, 1);
  const int64_t size = distinct.extents[axis];
  const int64_t fitting = slab_floats / (distinct.count() / size);
  const int64_t width = std::min(size, by_rows ? 1 : std::max(fitting / grain, int64_t{1}) * grain);
  const View memory = binder.temporary(Element::f32, distinct.sliced(axis, 0, width).extents, {0, 2, 3, 4, 5, 1});
  for (int64_t first = 0; first < size; first += width) {
    const int64_t count = std::min(width, size - first);
    const View slab = memory.as(memory.sliced(axis, 0, count));
    binder.copy(source.as(distinct.sliced(axis, first, count)), slab);
    View seen = slab;
    if (!by_rows) seen.strides[2] = seen.strides[3] = 0;
    binder.add(pooler.task(seen, target.as(target.sliced(axis, first, count)), by_rows ? first : 0));
  }
}

void bind_regions(Binder& binder, const RegionPool& op, const RegionLeaves& leaves) {
  RegionPooler pooler(binder, op, leaves);
  const View input = binder.input(0);
  const View source = input.as(op.by_bin(input));
  const bool is_channels_last = source.strides[1] == 1;
  const View target = binder.output(is_channels_last ? channels_last(4) : all_axes(4), Fit::dense);
  // A few regions read less than a copy would.
  const bool reads_little = target.count() * usual_taps < input.count() / 2;
  if (is_channels_last || reads_little || input.count() == 0 || target.extents[1] < 4) {
    binder.add(pooler.task(source, target));
  } else {
    pool_slabs(binder, pooler, source, target, op.kind == Kind::position_sensitive);
  }
}

Offer regions_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<RegionPool>();
  if (op == nullptr || problem.epilogue) return {};
  return Step{
      [op = *op, &leaves = region_leaves(device.cpu.isa)](Binder& binder) { bind_regions(binder, op, leaves); }};
}

const Registered<Kernel> kernels{{"cpu-regions", regions_kernel}};

}  // namespace
}  // namespace sprat::cpu
