// Chains of MegEngine's operators, compiled: what they copy, and that fast kernels round as the definitions do.
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ops/named.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

constexpr int64_t batch = 2;
constexpr int64_t channels = 64;

struct Format {
  std::string name;
  Extents data;
  Extents filter;
  Extents bias;
};

Format blocked(int64_t block) {
  const int64_t blocks = channels / block;
  return {
      text("NCHW{}", block), {batch, blocks, 6, 6, block}, {channels, blocks, 3, 3, block}, {1, blocks, 1, 1, block}};
}

Value megengine(Builder& b, const std::string& name, Values inputs, Attributes attributes) {
  return b.graph().call({"ai.sprat.megengine", name, 1, std::move(attributes)}, std::move(inputs)).front();
}

// Two convolutions, a pool and two more, with ONNX's Relu and Add between them.
Value chain(Builder& b, const Format& format, bool is_quantized) {
  Random random(1);
  const Element element = is_quantized ? Element::i8 : Element::f32;
  const double range = is_quantized ? 4 : 0.1;
  const auto convolved = [&](Value x) {
    Attributes attributes{{"format", format.name}, {"pad_h", 1}, {"pad_w", 1}, {"mode", "CONVOLUTION"}};
    if (is_quantized) {
      attributes.insert({{"src_scale", 0.5F},
                         {"filter_scale", 0.25F},
                         {"bias_scale", 0.125F},
                         {"out_scale", 8.0F},
                         {"out_dtype", "qint8"}});
    }
    const Value filter = b.graph().constant(random.tensor(format.filter, -range, range, element));
    const Value bias = b.graph().constant(random.tensor(format.bias, -9, 9, is_quantized ? Element::i32 : element));
    return megengine(b, "conv_bias_activation", {x, filter, bias}, attributes);
  };
  const Value first = b.call("Relu", {convolved(b.input(Shape(format.data), element))});
  const Value joined = b.call("Relu", {b.call("Add", {convolved(first), first})});
  const Value pooled = megengine(b, "pooling", {joined}, {{"format", format.name}});
  return convolved(b.call("Add", {convolved(pooled), pooled}));
}

TEST_CASE("a chain in one of MegEngine's formats copies only at its ends, and no filter", "[megengine]") {
  const Format formats[] = {blocked(4),
                            blocked(32),
                            {"NCHW88", blocked(8).data, {8, 8, 3, 3, 8, 8}, blocked(8).bias},
                            {"CHWN4", {16, 6, 6, batch, 4}, {16, 3, 3, channels, 4}, {16, 1, 1, 1, 4}},
                            {"NHWC", {batch, 6, 6, channels}, {channels, 3, 3, channels}, {1, 1, 1, channels}}};
  for (const Format& format : formats) {
    for (const bool is_quantized : {false, true}) {
      const Subject subject([&](Builder& b) { return chain(b, format, is_quantized); });
      const std::string kernels =
          subject.check({Random(2).tensor(format.data, -9, 9, is_quantized ? Element::i8 : Element::f32)});
      INFO(format.name << ": " << kernels);
      std::string_view inner = kernels;
      if (inner.starts_with("recode ")) inner.remove_prefix(7);  // To unsigned bytes.
      if (format.name != "NHWC" && inner.starts_with("copy ")) inner.remove_prefix(5);
      if (format.name != "NHWC" && inner.ends_with(" copy")) inner.remove_suffix(5);
      for (const char* unwanted : {"copy", "pack", "reference"}) CHECK(inner.find(unwanted) == inner.npos);
    }
  }
}

TEST_CASE("an average of bytes rounds and truncates as a true division does", "[megengine]") {
  constexpr int64_t lanes = 1500;
  for (const int64_t width : {6, 14, 41, 82, 110}) {
    // Lane i has the sum width * k + r, for each k and for remainders at and beside 0 and a half.
    const auto sum_of = [&](int64_t lane) {
      return width * (lane / 6 - 125) + lane % 2 * width / 2 + lane / 2 % 3 - 1;
    };
    const Tensor x(Element::i8, {1, lanes, 1, width});
    for (int64_t i = 0; i < x.count(); ++i) x.set(i, floor_div(Dim(sum_of(i / width) + i % width), width).value());
    for (const bool truncates : {false, true}) {
      const Subject subject([&](Builder& b) {
        return megengine(
            b, "pooling", {b.input(Shape(x.extents()), Element::i8)},
            {{"window_h", 1}, {"window_w", width}, {"mode", truncates ? "AVERAGE" : "AVERAGE_COUNT_EXCLUDE_PADDING"}});
      });
      const Tensor wanted(Element::i8, {1, lanes, 1, 1});
      for (int64_t i = 0; i < lanes; ++i) {
        const double mean = static_cast<double>(sum_of(i)) / static_cast<double>(width);
        wanted.set(i, truncates ? std::trunc(mean) : std::round(mean));
      }
      CHECK(subject.run({x})[0] == wanted);
    }
  }
}

}  // namespace
}  // namespace sprat::test
