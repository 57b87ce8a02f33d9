// Quantized networks, with the patterns that become steps on bytes. Most scales are powers of two, so that the
// arithmetic between two roundings is exact, and ties are common.
#include "ops/shape_rules.hpp"
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

struct Coding {
  Wire scale;
  Wire zero;
};

struct Coded : Coding {
  Wire codes;
};

Wire scalar(Draft& d, Element element, double number) { return d.constant(Tensor::scalar(element, number)); }

Coding any_coding(Draft& d, Element element) {
  const double middle = element == Element::i8 ? 0 : 128;
  return {scalar(d, Element::f32, d.one_of({0.0625, 0.125, 0.125, 0.25, d.mishap() ? 0.07 : 0.5})),
          scalar(d, element, d.chance(0.2) ? middle - 128 : middle + static_cast<double>(d.between(-20, 20)))};
}

Element any_byte(Draft& d) { return d.one_of({Element::u8, Element::i8}); }

Coded quantized(Draft& d, Wire x, Element element) {
  require(x.element() == Element::f32 && x.is_finite(), "ONNX leaves NaN open");
  const Coding coding = any_coding(d, element);
  return {coding, d.call("QuantizeLinear", {x, coding.scale, coding.zero})};
}

Wire dequantized(Draft& d, Wire codes, const Coding& coding) {
  return d.call("DequantizeLinear", {codes, coding.scale, coding.zero});
}

Wire rounded(Draft& d, Wire x) {
  const Coded coded = quantized(d, x, d.mishap() ? Element::u16 : any_byte(d));
  if (!d.mishap()) return dequantized(d, coded.codes, coded);
  const Coding other = any_coding(d, coded.codes.element());
  return dequantized(d, coded.codes, {d.chance(0.3) ? scalar(d, Element::f32, -0.25) : other.scale, other.zero});
}

// `axis` counts the output's channels.
Coded coded_weights(Draft& d, const Extents& extents, int axis) {
  const Element element = d.chance(0.7) ? Element::i8 : Element::u8;
  const double middle = element == Element::i8 ? 0 : 120;
  const Extents count = d.chance(0.6) ? Extents{extents[axis]} : Extents{};
  const Tensor scales(Element::f32, count);
  for (int64_t i = 0; i < scales.count(); ++i)
    scales.set(i, d.one_of({0.03125, 0.0625, d.mishap() ? -0.0625 : 0.0625}));
  const double spread = d.chance(0.2) ? 3 : 0;
  return {{d.constant(scales), d.constant(d.tensor(count, middle, middle + spread, element))},
          d.constant(d.tensor(extents, middle - 9, middle + 9, element))};
}

Wire weights(Draft& d, const Extents& extents, int axis) {
  if (d.mishap()) axis = 1 - axis;
  const Coded coded = coded_weights(d, extents, axis);
  return d.call("DequantizeLinear", {coded.codes, coded.scale, coded.zero}, {{"axis", axis}});
}

Wire bias(Draft& d, int64_t count) {
  return d.call("DequantizeLinear",
                {d.constant(d.tensor({count}, -50, 50, Element::i32)), scalar(d, Element::f32, 0.03125)});
}

struct Filters {
  Extents extents;
  Attributes attributes;
};

Filters any_filters(Draft& d, Wire x) {
  require(x.rank() >= 3 && x.size(1) > 0, "no image");
  const int64_t channels = x.size(1);
  const int64_t groups = d.one_of<int64_t>({1, 1, channels, channels % 2 == 0 ? 2 : 1});
  const int64_t size = d.one_of({1, 3});
  const Extents kernel(x.rank() - 2, size);
  return {joined({d.chance(0.6) ? channels : groups * d.between(1, 5), channels / groups}, kernel),
          {{"group", groups},
           {"kernel_shape", listed(kernel)},
           {"pads", listed(Extents(2 * kernel.size(), size / 2))},
           {"strides", listed(Extents(kernel.size(), d.one_of({1, 1, 1, 2})))}}};
}

// Of dequantized bytes, up to where it would be quantized again.
Wire product(Draft& d, Wire x) {
  Wire y;
  if (x.rank() >= 3 && d.chance(0.7)) {
    const auto [extents, attributes] = any_filters(d, x);
    y = d.call("Conv", {x, weights(d, extents, 0), d.chance(0.7) ? bias(d, extents[0]) : Wire()}, attributes);
  } else {
    const int64_t columns = d.one_of<int64_t>({x.size(-1), x.size(-1), 1, 19});
    y = d.call("MatMul", {x, d.chance(0.3) ? d.transpose(weights(d, {columns, x.size(-1)}, 0), {1, 0})
                                           : weights(d, {x.size(-1), columns}, 1)});
    if (d.chance(0.6)) y = y + bias(d, columns);
  }
  return d.chance(0.2) ? affine(d, y) : y;
}

Wire max_pool(Draft& d, Wire x) {
  require(x.rank() >= 3, "no image");
  const size_t rank = x.rank() - 2;
  return d.call("MaxPool", {x},
                {{"kernel_shape", listed(Extents(rank, d.between(2, 3)))},
                 {"strides", listed(Extents(rank, d.between(1, 2)))},
                 {"pads", listed(Extents(2 * rank, d.between(0, 1)))},
                 {"ceil_mode", d.between(0, 1)}});
}

Wire between_roundings(Draft& d, Wire x, Wire earlier) {
  switch (d.between(0, 8)) {
    case 0:
      return max_pool(d, d.chance(0.5) ? x : product(d, x));
    case 1:
      return grow(d, d.chance(0.5) ? x : product(d, x), 1, movement_layers());
    case 2:
      return d.call("Concat", {earlier, product(d, x)}, {{"axis", 1}});
    case 3:
      return d.chance(0.5) ? activate(d, x) : x * rounded(d, d.call("Abs", {d.chance(0.7) ? x : earlier})) * 0.125;
    case 4:
      return product(d, x) + earlier;
    case 5:
      return rounded(d, product(d, x)) + earlier;
    default:
      return product(d, x);
  }
}

Wire network(Draft& d, Wire x) {
  Wires values{rounded(d, x)};
  for (int64_t count = d.between(1, 4); count > 0; --count) {
    const std::optional<Wire> next = d.attempt([&] {
      const Wire y = between_roundings(d, values.back(), values[d.between(0, std::ssize(values) - 1)]);
      const Wire clamped = d.chance(0.6)   ? y
                           : d.chance(0.5) ? d.call("Relu", {y})
                                           : d.call("Clip", {y, scalar(d, Element::f32, d.one_of({0.0, -1.3, 2.0})),
                                                             scalar(d, Element::f32, d.one_of({6.0, 2.2}))});
      return count == 1 && d.chance(0.2) ? clamped : rounded(d, clamped);
    });
    if (next) values.push_back(*next);
  }
  return values.back();
}

// QLinearConv and its kin take bytes and give bytes.
Wire operators_on_bytes(Draft& d, Wire x) {
  const Coded in = quantized(d, x, any_byte(d));
  if (d.chance(0.3))
    return dequantized(d, d.chance(0.5) ? max_pool(d, in.codes) : grow(d, in.codes, 1, movement_layers()), in);
  const bool convolves = x.rank() >= 3 && d.chance(0.6);
  const auto [extents, attributes] = convolves ? any_filters(d, x) : Filters{{x.size(-1), d.between(1, 9)}};
  const Coded w = coded_weights(d, extents, convolves ? 0 : 1);
  if (d.chance(0.4)) {
    const Wire sums =
        d.call(convolves ? "ConvInteger" : "MatMulInteger", {in.codes, w.codes, in.zero, w.zero}, attributes);
    return d.cast(sums, Element::f32) * 0x1p-8;
  }
  const Coding out = any_coding(d, in.codes.element());
  const Wires inputs{in.codes, in.scale, in.zero, w.codes, w.scale, w.zero, out.scale, out.zero};
  return dequantized(d, d.call(convolves ? "QLinearConv" : "QLinearMatMul", inputs, attributes), out);
}

Wire dynamic(Draft& d, Wire x) {
  require(x.element() == Element::f32 && x.is_finite(), "ONNX leaves NaN open");
  const Wires in = d.call_for(3, "DynamicQuantizeLinear", {x});
  const Coded w = coded_weights(d, {x.size(-1), d.between(1, 20)}, 1);
  return d.cast(d.call("MatMulInteger", {in[0], w.codes, in[2], w.zero}), Element::f32) * (in[1] * w.scale);
}

Wire rounded_by_channel(Draft& d, Wire x) {
  require(x.element() == Element::f32 && x.is_finite(), "ONNX leaves NaN open");
  const int axis = d.axis_of(x);
  const Coded coding = coded_weights(d, {x.size(axis)}, 0);
  const Wire codes = d.call("QuantizeLinear", {x, coding.scale, coding.zero}, {{"axis", axis}});
  return d.call("DequantizeLinear", {codes, coding.scale, coding.zero}, {{"axis", d.mishap() ? d.axis_of(x) : axis}});
}

constexpr Layer layers[] = {network, network,           network, network, operators_on_bytes, operators_on_bytes,
                            dynamic, rounded_by_channel};

}  // namespace

Layers quantized_layers() { return layers; }

}  // namespace sprat::test
