// Convolutions, pools and Resizes, alone and in the blocks that networks make of them.
#include <numeric>

#include "ops/shape_rules.hpp"
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

Extents each_spatial(Draft& d, Wire x, std::initializer_list<int> choices, int times = 1) {
  require(x.rank() >= 3 && x.rank() <= 5, "no image");
  Extents list((x.rank() - 2) * times);
  std::ranges::generate(list, [&] { return d.one_of(choices); });
  return d.chance(0.7) ? Extents(list.size(), list[0]) : list;
}

// Mostly pads that keep the size.
Attributes window(Draft& d, Wire x, const Extents& kernel) {
  Attributes attributes{{"kernel_shape", listed(kernel)}};
  if (d.chance(0.35)) attributes["strides"] = listed(each_spatial(d, x, {1, 2, 2, 3}));
  if (d.chance(0.1)) {
    attributes["auto_pad"] = d.one_of({"SAME_UPPER", "SAME_LOWER", "VALID"});
    return attributes;
  }
  if (d.chance(0.15)) attributes["dilations"] = listed(each_spatial(d, x, {1, 2}));
  Extents pads = joined(kernel, kernel);
  for (int64_t& pad : pads) pad = d.chance(0.85) ? pad / 2 : d.between(0, pad - 1);
  attributes["pads"] = listed(pads);
  return attributes;
}

Wire convolve(Draft& d, Wire x, int64_t filters, int64_t groups, const Extents& kernel) {
  require(groups > 0, "no channels");
  const int64_t channels = x.size(1) / groups;
  Wires inputs{x, d.weights(x, joined({filters, channels}, kernel), channels * count_of(kernel))};
  if (d.chance(0.6)) inputs.push_back(d.numbers(x, {filters}));
  Attributes attributes = window(d, x, kernel);
  attributes["group"] = groups;
  Wire y = d.call("Conv", inputs, attributes);
  if (d.chance(0.3)) y = affine(d, y);
  return d.chance(0.4) ? activate(d, y) : y;
}

Wire conv(Draft& d, Wire x) {
  const int64_t channels = x.size(1);
  const int64_t groups = d.one_of<int64_t>({1, 1, 1, channels, std::gcd(channels, 2)});
  const int64_t filters = d.chance(0.5) ? channels : groups * d.one_of({1, 2, 3, 4, groups == 1 ? 16 : 1});
  return convolve(d, x, filters, groups, each_spatial(d, x, {1, 1, 3, 3, 3, 3, 2, 5}));
}

// MobileNet's block, whose steps can run as a chain.
Wire bottleneck(Draft& d, Wire x) {
  const Extents points = each_spatial(d, x, {1});
  const int64_t inner = d.style().is_large ? d.one_of({32, 48, 96}) : d.one_of({3, 4, 8});
  const Wire wide = convolve(d, x, inner, 1, points);
  const Wire y = convolve(d, convolve(d, wide, inner, inner, each_spatial(d, x, {3})), x.size(1), 1, points);
  return sizes_of(y) == sizes_of(x) ? y + x : y;
}

Wire padded_conv(Draft& d, Wire x) {
  Extents pads(2 * x.rank());
  for (int i = 0; i < pads.rank(); ++i)
    pads[i] = i % x.rank() >= 2 || d.mishap() ? d.between(d.mishap() ? -1 : 0, 2) : 0;
  const Wire value = d.chance(0.5) ? Wire() : d.constant(Tensor::scalar(x.element(), d.mishap() ? 1 : 0));
  return conv(d, d.call("Pad", {x, d.list(pads), value}, {{"mode", d.mishap() ? "edge" : "constant"}}));
}

Wire transposed_conv(Draft& d, Wire x) {
  const int64_t channels = x.size(1);
  const int64_t groups = d.one_of<int64_t>({1, 1, std::max<int64_t>(channels, 1), std::gcd(channels, 2)});
  const int64_t filters = d.one_of({1, 2, 3, groups > 1 ? 1 : 8});
  const Extents strides = each_spatial(d, x, {1, 2, 2, 3});
  const Extents kernel = d.chance(0.3) ? strides : each_spatial(d, x, {1, 2, 3, 4});
  Wires inputs{x, d.weights(x, joined({channels, filters}, kernel), 2 * channels / groups)};
  if (d.chance(0.5)) inputs.push_back(d.numbers(x, {filters * groups}));
  Attributes attributes{{"group", groups}, {"kernel_shape", listed(kernel)}, {"strides", listed(strides)}};
  if (d.chance(0.4)) attributes["pads"] = listed(each_spatial(d, x, {0, 1}, 2));
  if (d.chance(0.15)) attributes["dilations"] = listed(each_spatial(d, x, {1, 2}));
  if (d.chance(0.2)) {
    Extents extra = strides;
    for (int64_t& amount : extra) amount = d.between(0, amount - 1);
    attributes["output_padding"] = listed(extra);
  }
  const Wire y = d.call("ConvTranspose", inputs, attributes);
  return d.chance(0.4) ? affine(d, y) : y;
}

Wire pool(Draft& d, Wire x) {
  Attributes attributes = window(d, x, each_spatial(d, x, {1, 2, 3, 3}));
  if (d.chance(0.15)) return d.call(d.one_of({"GlobalAveragePool", "GlobalMaxPool"}), {x});
  if (attributes.contains("pads")) attributes["ceil_mode"] = d.between(0, 1);
  if (d.chance(0.5)) return d.call("MaxPool", {x}, attributes);
  attributes["count_include_pad"] = d.between(0, 1);
  return d.call("AveragePool", {x}, attributes);
}

Wire resize(Draft& d, Wire x) {
  Attributes attributes{
      {"mode", d.one_of({"nearest", "nearest", "linear", "linear", "cubic"})},
      {"coordinate_transformation_mode", d.one_of({"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"})},
      {"nearest_mode", d.one_of({"round_prefer_floor", "floor", "ceil"})}};
  const Extents halves = joined({2, d.mishap() ? 4 : 2}, each_spatial(d, x, {1, 2, 3, 4, 4}));
  if (d.chance(0.6)) {
    std::vector<float> scales(halves.begin(), halves.end());
    for (float& scale : scales) scale /= 2;
    return d.call("Resize", {x, {}, d.constant(Tensor::of({x.rank()}, scales))}, attributes);
  }
  const Wire model = d.any();
  Wires sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    sizes.push_back(axis < 2 ? d.size_of(x, axis) : d.chance(0.5) ? d.size_of(model, axis) : d.size_of(x, axis) * 2);
  }
  return d.call("Resize", {x, {}, {}, d.call("Concat", sizes, {{"axis", 0}})}, attributes);
}

// As in the decoders of U-Net, YOLO and SegFormer.
Wire mix_resized(Draft& d, Wire x) {
  Wires parts{resize(d, x)};
  if (d.chance(0.6)) parts.insert(parts.begin() + d.between(0, 1), d.input(sizes_of(parts[0]), x.element()));
  const Wire all = parts.size() > 1 ? d.call("Concat", parts, {{"axis", 1}}) : parts[0];
  return convolve(d, all, d.between(1, 4), 1, each_spatial(d, x, {1}));
}

// As PyTorch exports it.
Wire group_norm(Draft& d, Wire x) {
  if (d.chance(0.5)) x = conv(d, x);
  const int64_t groups = std::gcd(x.size(1), d.one_of({1, 2, 4, 6}));
  const Wire merged = d.reshape(x, {d.size_of(x, 0), d.list({groups, -1})});
  const Wires gains{merged, d.numbers(x, {groups}, 1, d.mishap() ? 2 : 1), d.numbers(x, {groups}, 0, 0)};
  return affine(d, d.reshape(d.call("InstanceNormalization", gains, {{"epsilon", 0.01F}}), {d.call("Shape", {x})}));
}

// Branches that part and meet along the channels, as in YOLO and DenseNet.
Wire branches(Draft& d, Wire x) {
  const int64_t cut = d.one_of<int64_t>({4, 16, x.size(1) / 2, 1});
  const Wire y = d.chance(0.5) ? x : d.slice(x, 1, cut, d.one_of({1000, 1000, -1}));
  Wires parts{d.chance(0.5) ? x : d.slice(x, 1, 0, cut)};
  if (d.chance(0.3)) parts[0] = convolve(d, parts[0], 2, 1, each_spatial(d, x, {1}));
  for (int64_t count = d.between(1, 2); count > 0; --count) {
    const Wire part = convolve(d, y, d.one_of({1, 3, 4, 8}), 1, each_spatial(d, x, {1, 3}));
    parts.insert(d.chance(0.7) ? parts.end() : parts.begin(), part);
  }
  const Wire all = d.call("Concat", parts, {{"axis", 1}});
  return d.chance(0.4) ? activate(d, affine(d, all)) : all;
}

// A mask's mean under a window is exactly 1 where all of it is set.
Wire erode(Draft& d, Wire x) {
  const Extents kernel = each_spatial(d, x, {2, 3, 5});
  const Wire mask = d.cast(d.call("Less", {x, d.number(x, 1.9)}), x.element());
  const Wire ones = d.numbers(x, joined({1, x.size(1)}, kernel), 1, 1);
  const Wire counts = d.call("Conv", {mask, ones}, window(d, x, kernel));
  return d.call("Floor", {counts / static_cast<double>(x.size(1) * count_of(kernel))});
}

Wire shuffle_pixels(Draft& d, Wire x) {
  return d.chance(0.5) ? d.call("DepthToSpace", {x}, {{"blocksize", 2}, {"mode", d.one_of({"DCR", "CRD"})}})
                       : d.call("SpaceToDepth", {x}, {{"blocksize", 2}});
}

// The image leaves in blocks of channels, and arrives from them.
Wire through_blocks(Draft& d, Wire x) {
  require(x.rank() == 4, "no image");
  const int64_t lanes = std::gcd(x.size(1), d.one_of({4, 16}));
  const Wires outer{d.size_of(x, 0), d.list({x.size(1) / lanes, lanes}), d.size_of(x, 2), d.size_of(x, 3)};
  const Wire blocked = d.transpose(d.reshape(x, outer), d.mishap() ? Extents{0, 2, 3, 4, 1} : Extents{0, 1, 3, 4, 2});
  if (d.chance(0.3)) d.output(blocked);
  const Wire source = d.chance(0.5) ? d.input(sizes_of(blocked), x.element()) : activate(d, blocked);
  const Wire image = d.reshape(d.transpose(source, {0, 1, 4, 2, 3}), {d.call("Shape", {x})});
  return d.chance(0.5) ? pool(d, image) : conv(d, image);
}

constexpr Layer layers[] = {conv, conv,   conv,     conv,  bottleneck,     padded_conv,    transposed_conv, pool,
                            pool, resize, branches, erode, shuffle_pixels, through_blocks, mix_resized,     group_norm};

}  // namespace

Layers image_layers() { return layers; }

}  // namespace sprat::test
