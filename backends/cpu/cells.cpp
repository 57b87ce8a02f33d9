#include "backends/cpu/cells.hpp"

#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {

Extents order_for_cells(const View& operand) {
  constexpr int64_t least_channels = 4;
  const bool has_adjacent_channels =
      operand.strides[1] == 1 && operand.extents[1] >= least_channels && !operand.is_dense();
  return has_adjacent_channels ? channels_last(operand.rank()) : all_axes(operand.rank());
}

CellPooler::CellPooler(const Cpu& cpu, CellRule rule, Operands operands, int64_t tallest, int64_t most_lines)
    : leaves_(cell_leaves(cpu.isa)),
      rule_(rule),
      operands_(std::move(operands)),
      tallest_(tallest),
      most_lines_(most_lines) {
  const View& whole = operands_.whole();
  const View& pooled = operands_.pooled;
  const int rank = whole.rank() - 2;
  const Extents order = channels_last(whole.rank());
  planes_ = whole.extents[0] * whole.extents[1];
  channels_ = whole.is_dense(order) && pooled.is_dense(order) ? whole.extents[1] : 1;
  for (int axis = 0; axis < rank; ++axis) sizes_[axis + 1 == rank ? 2 : axis] = whole.extents[2 + axis];
  pooled_layers_ = rank > 1 ? pooled.extents[2] : 1;
  layer_pixels_ = sizes_[1] * sizes_[2];
  pooled_layer_pixels_ = pooled.count() / planes_ / pooled_layers_;
  band_layers_ = sizes_[0];
  if (channels_ > 1 || planes_ == 1) return;

  // A band should fit the cache, but be so tall that few cells lie in two.
  constexpr int64_t most_tile_bytes = 64 << 20;
  const int64_t layer_bytes = std::max(layer_pixels_, pooled_layer_pixels_) * tile_planes * int64_t{sizeof(float)};
  const int64_t band = std::min(std::max(cpu.l2_bytes / 4 / layer_bytes, 4 * tallest), sizes_[0]);
  const int64_t layers = std::min(band + 2 * tallest, std::max(sizes_[0], pooled_layers_));
  if (layers > most_tile_bytes / layer_bytes) return;
  band_layers_ = band;
  tile_layers_ = layers;
}

size_t CellPooler::scratch_bytes() const {
  return 2 * Scratch::bytes_for<float>(tile_floats(layer_pixels_)) +
         Scratch::bytes_for<float>(tile_floats(pooled_layer_pixels_)) + Scratch::bytes_for<CellRow::Line>(most_lines_);
}

void CellPooler::run(const CellAxes& axes, const Workspace& workspace) const {
  const int64_t group_planes = channels_ > 1 ? channels_ : tile_planes;
  const int64_t slabs = divide_up(sizes_[0], tallest_);  // Of a group. Threads share no thinner ones.
  const double cycles = static_cast<double>(planes_ * sizes_[0] * layer_pixels_ + operands_.pooled.count() * tallest_);
  parallel(workspace.executor, cycles, divide_up(planes_, group_planes) * slabs, [&](Interval share, int thread) {
    const Scratch scratch(workspace.scratch(thread));
    for (int64_t group = share.begin / slabs; group * slabs < share.end; ++group) {
      const Interval mine = share.shifted(-group * slabs);
      const Interval layers{std::max<int64_t>(mine.begin, 0) * tallest_, std::min(mine.end * tallest_, sizes_[0])};
      const int64_t bands = divide_up(layers.size(), band_layers_);
      for (int64_t i = 0; i < bands; ++i) {
        const Band band = band_of(axes[0].cells, share_of(layers.size(), i, bands).shifted(layers.begin));
        if (channels_ > 1) {
          pool_band(axes, band, memory_of(band, group * group_planes, channels_), channels_, scratch);
        } else {
          pool_planes(axes, band, group * group_planes, scratch);
        }
      }
    }
  });
}

CellPooler::Band CellPooler::band_of(std::span<const Cell> cells, Interval owned) const {
  const auto count = [&](auto holds) { return std::ranges::partition_point(cells, holds) - cells.begin(); };
  const Interval found{
      count([&](const Cell& cell) { return (rule_.spreads() ? cell.reach.end - 1 : cell.reach.begin) < owned.begin; }),
      count([&](const Cell& cell) { return cell.reach.begin < owned.end; })};
  if (found.size() == 0) return {owned, found, owned};
  return {owned,
          found,
          {std::min(owned.begin, cells[found.begin].reach.begin), std::max(owned.end, cells[found.end - 1].reach.end)}};
}

CellPooler::Memory CellPooler::memory_of(const Band& band, int64_t plane, int64_t channels) const {
  const int64_t offset = (plane * sizes_[0] + band.reach.begin * channels) * layer_pixels_;
  const auto start = [&](const std::optional<View>& view) { return view ? view->data() + offset : nullptr; };
  return {start(operands_.input), start(operands_.gradient),
          operands_.pooled.data() + (plane * pooled_layers_ + band.cells.begin * channels) * pooled_layer_pixels_,
          channels};
}

void CellPooler::pool_planes(const CellAxes& axes, const Band& band, int64_t first_plane, Scratch scratch) const {
  const int64_t count = std::min(tile_planes, planes_ - first_plane);
  if (std::max(band.reach.size(), band.cells.size()) > tile_layers_) {
    for (int64_t i = 0; i < count; ++i) pool_band(axes, band, memory_of(band, first_plane + i, 1), 1, scratch);
    return;
  }
  const Memory planes = memory_of(band, first_plane, 1);
  const int64_t pitch = sizes_[0] * layer_pixels_;
  const Planes pooled{planes.pooled, count, pooled_layers_ * pooled_layer_pixels_,
                      band.cells.size() * pooled_layer_pixels_};
  const Memory tiles{scratch.take<float>(tile_floats(layer_pixels_)), scratch.take<float>(tile_floats(layer_pixels_)),
                     scratch.take<float>(tile_floats(pooled_layer_pixels_)), pooled.tile_channels()};
  if (operands_.input) leaves_.fill_tile({planes.input, count, pitch, band.reach.size() * layer_pixels_}, tiles.input);
  if (rule_.spreads()) leaves_.fill_tile(pooled, tiles.pooled);
  pool_band(axes, band, tiles, tile_planes, scratch);
  if (!rule_.spreads()) return leaves_.empty_tile(pooled, tiles.pooled);
  const int64_t skipped = (band.owned.begin - band.reach.begin) * layer_pixels_;
  leaves_.empty_tile({planes.gradient + skipped, count, pitch, band.owned.size() * layer_pixels_},
                     tiles.gradient + skipped * tile_planes);
}

void CellPooler::pool_band(const CellAxes& axes, const Band& band, const Memory& memory, int64_t pitch,
                           Scratch scratch) const {
  const auto& [outer, middle, inner] = axes;
  auto* lines = scratch.take<CellRow::Line>(most_lines_);
  CellRow row{.rule = rule_,
              .cells = inner.cells,
              .dilation = inner.dilation,
              .channels = memory.channels,
              .pitch = pitch,
              .input = memory.input,
              .gradient = memory.gradient,
              .pooled = memory.pooled};
  const auto offset_of = [&](int64_t layer, int64_t line) {
    return ((layer - band.reach.begin) * sizes_[1] + line) * sizes_[2] * pitch;
  };
  // Lines are cleared only as cells come to them, so that they are still in the cache.
  const auto clear = [&](Interval layers, Interval cleared) {
    if (!rule_.spreads() || rule_.partitions) return;
    for (int64_t layer = layers.begin; layer < layers.end; ++layer) {
      std::fill(memory.gradient + offset_of(layer, cleared.begin), memory.gradient + offset_of(layer, cleared.end),
                0.0F);
    }
  };
  // A tile is in the cache already, and the next layer of a volume would not fit.
  if (channels_ > 1 && sizes_[1] == 1) {
    row.fetched = divide_up(sizes_[0] * layer_pixels_, pooled_layers_ * pooled_layer_pixels_);
  }
  Interval new_layers{band.owned.begin, band.owned.begin};
  for (const Cell& layers : outer.cells.subspan(band.cells.begin, band.cells.size())) {
    new_layers = {new_layers.end, std::clamp(layers.reach.end, new_layers.end, band.owned.end)};
    row.ahead = offset_of(layers.reach.end, 0);
    int64_t cleared = 0;
    for (const Cell& rows : middle.cells) {
      clear(new_layers, {std::exchange(cleared, rows.reach.end), rows.reach.end});
      for (int64_t i = 0; i < layers.taps; ++i) {
        const int64_t layer = layers.first + i * outer.dilation;
        for (int64_t j = 0; j < rows.taps; ++j) {
          const int64_t line = rows.first + j * middle.dilation;
          lines[i * rows.taps + j] = {offset_of(layer, line),
                                      static_cast<int32_t>((layer * sizes_[1] + line) * sizes_[2]),
                                      layer >= band.owned.begin && layer < band.owned.end};
        }
      }
      row.lines = std::span(lines, layers.taps * rows.taps);
      leaves_.pool_row(row);
      row.pooled += std::ssize(inner.cells) * pitch;
    }
    clear(new_layers, {cleared, sizes_[1]});
  }
  clear({new_layers.end, band.owned.end}, {0, sizes_[1]});
}

}  // namespace sprat::cpu
