// The table of formats, and the views that lead from a layout to the canonical one and back.
#include "ops/upstream/megengine/format.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "ops/movement/shapes.hpp"
#include "ops/upstream/axis_order.hpp"

namespace sprat::megengine {
namespace {

// Blocks are merged and split with the channels last, as kernels want them: then one copy serves each end of a chain.
std::string_view channels_last(const Layout& layout) {
  return layout.axes.find('D') == std::string::npos ? "NHWC" : "NDHWC";
}

bool has_lanes(const Layout& layout, char axis) {
  return layout.axes.find(absl::ascii_tolower(axis)) != std::string::npos;
}

// The layout's axes, taken as `order` lists them and with lanes after their blocks.
AxisOrder sorted_as(const Layout& layout, std::string_view order) {
  AxisOrder sorted;
  const auto take = [&](char letter) {
    for (int axis = 0; axis < layout.rank(); ++axis) {
      if (layout.axes[axis] == letter) sorted.axes.push_back(axis);
    }
  };
  for (const char letter : order) {
    take(letter);
    take(absl::ascii_tolower(letter));
  }
  take('1');
  return sorted;
}

void check_layout(const Layout& layout, const Shape& shape, std::string_view what) {
  const auto fits = [&](char letter, const Dim& size) {
    return absl::ascii_isupper(letter) || may_equal(size, letter == '1' ? 1 : layout.block);
  };
  require(std::ranges::equal(layout.axes, shape, fits), "{} has the shape {}, but must be {}", what, shape,
          to_string(layout));
}

std::span<const Format> formats(int spatial_axes) {
  const auto data = [](int64_t block) { return Layout{"NCHWc", block}; };
  const auto filter = [](int64_t block) { return Layout{"MCHWc", block}; };
  const auto in_blocks_both_ways = [&](std::string_view name, int64_t block, const char* dense) {
    return Format{name, data(block), data(block), {dense, block}, {"G11HWg", block}, {"MHWCm", block}};
  };
  static const Format images[] = {
      {"NCHW", {"NCHW"}, {"NCHW"}, {"MCHW"}},
      {"NHWC", {"NHWC"}, {"NHWC"}, {"MHWC"}},
      {"NCHW4", data(4), data(4), filter(4)},
      {"NCHW8", data(8), data(8), filter(8)},
      {"NCHW32", data(32), data(32), filter(32)},
      {"NCHW4_NCHW", data(4), {"NCHW"}, filter(4)},
      {"NCHW4_NCHW32", data(4), data(32), filter(4)},
      {"NCHW32_NCHW4", data(32), data(4), filter(32)},
      in_blocks_both_ways("NCHW44", 4, "MCHWcm"),
      in_blocks_both_ways("NCHW44_DOT", 4, "MCHWmc"),
      in_blocks_both_ways("NCHW88", 8, "MCHWcm"),
      {"CHWN4", {"CHWNc", 4}, {"CHWNc", 4}, {"CHWMc", 4}},
      {"NHWCD4", {"NHCWc", 4}, {"NHCWc", 4}, {"MHWCm", 4}, {"G1HWg", 4}},
  };
  static const Format volumes[] = {
      {"NCDHW", {"NCDHW"}, {"NCDHW"}, {"MCDHW"}},
      {"NDHWC", {"NDHWC"}, {"NDHWC"}, {"MDHWC"}},
  };
  return spatial_axes == 2 ? std::span<const Format>(images) : volumes;
}

}  // namespace

Value Layout::unblocked(Value x, std::string_view order, std::string_view what) const {
  check_layout(*this, x.shape(), what);
  Shape shape;
  for (const char letter : order) {
    const size_t axis = axes.find(letter);
    shape.push_back(axis == std::string::npos ? 1 : x.shape()[axis] * (has_lanes(*this, letter) ? block : 1));
  }
  return reshape(sorted_as(*this, order).to_canonical(x, what), shape);
}

Value Layout::to_canonical(Value x, std::string_view what) const {
  if (axes == "NCHW" || axes == "NCDHW") return unblocked(x, axes, what);
  const Value pixels = unblocked(x, channels_last(*this), what);
  return AxisOrder::channels_last(pixels.rank()).to_canonical(pixels, what);
}

Value Layout::from_canonical(Value x) const {
  if (axes == "NCHW" || axes == "NCDHW") return x;
  Value pixels = AxisOrder::channels_last(x.rank()).from_canonical(x);
  if (has_lanes(*this, 'C')) {
    Shape shape = pixels.shape();
    shape.back() = floor_div(shape.back(), block);
    require(may_equal(shape.back() * block, x.shape()[1]), "the output's {} channels do not fill the blocks of {}",
            x.shape()[1], to_string(*this));
    shape.push_back(block);
    pixels = reshape(pixels, shape);
  }
  return sorted_as(*this, channels_last(*this)).from_canonical(pixels);
}

std::string to_string(const Layout& layout) {
  const auto spell = [&](std::string* out, char letter) {
    if (absl::ascii_islower(letter)) {
      *out += text("{}", layout.block);
    } else {
      *out += letter != '1' && has_lanes(layout, letter) ? text("{}/{}", letter, layout.block) : text("{}", letter);
    }
  };
  return text("[{}]", absl::StrJoin(layout.axes, ", ", spell));
}

const Format& read_format(Arguments& call, int spatial_axes) {
  const std::span<const Format> known = formats(spatial_axes);
  const std::string name = call.string("format", std::string(known.front().name));
  const auto found = std::ranges::find(known, name, &Format::name);
  if (found == known.end()) {
    const auto quote = [](std::string* out, const Format& format) { *out += text("'{}'", format.name); };
    fail(ErrorCode::invalid, "the attribute 'format' is '{}', but must be one of {}", name,
         absl::StrJoin(known, ", ", quote));
  }
  require(name != "NHWCD4" || is_float(call[0].element()), "'format' is 'NHWCD4', so src must be a float, not {}",
          call[0].element());
  return *found;
}

}  // namespace sprat::megengine
