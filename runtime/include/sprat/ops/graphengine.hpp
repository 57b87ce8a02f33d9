// Typed calls for GraphEngine's operators, under its own names. docs/operators/graphengine.md defines them.
#pragma once

#include <sprat/builder.hpp>

// NOLINTBEGIN(readability-identifier-naming)
namespace sprat {
inline namespace v1 {
namespace graphengine {

SPRAT_SPELLED_ENUM(DataFormat, NHWC, NCHW)
SPRAT_SPELLED_ENUM(FilterFormat, HWCN, NHWC, NCHW)

// Convolutions. Sizes follow the format of the tensor that they describe.

struct ConvAttrs {
  Ints strides{};    // In the data's order, or {h, w}. The four Conv2DBackprop calls require them.
  Ints pads{};       // Top, bottom, left, right. The default is 1s for the four Conv2DBackprop calls, and else 0s.
  Ints dilations{};  // In the data's order, or {h, w}.
  DataFormat data_format = DataFormat::NHWC;
  FilterFormat filter_format = FilterFormat::HWCN;  // A depthwise filter is always [kh, kw, C, K].
  int64_t offset_a = 0;                             // What int8 data is padded with, in Conv2D and DepthwiseConv2D.
  SPRAT_ATTRIBUTES(strides, pads, dilations, data_format, filter_format, offset_a)
};

inline Value Conv2D(const Value& x, const Value& filter, const Value& bias = {}, const ConvAttrs& params = {}) {
  return node("ai.sprat.graphengine.Conv2D", {x, filter, bias}, detail::changed(params));
}
inline Value Conv2DBackpropInput(const Integers& input_sizes, const Value& filters, const Value& out_backprop,
                                 const ConvAttrs& params) {
  return node("ai.sprat.graphengine.Conv2DBackpropInput", {input_sizes, filters, out_backprop},
              detail::changed(params));
}
inline Value Conv2DBackpropInputD(const Ints& input_sizes, const Value& filters, const Value& out_backprop,
                                  const ConvAttrs& params) {
  return node("ai.sprat.graphengine.Conv2DBackpropInputD", {filters, out_backprop},
              detail::changed(params, {{"input_sizes", input_sizes}}));
}
inline Value Conv2DBackpropFilter(const Value& x, const Integers& filter_sizes, const Value& out_backprop,
                                  const ConvAttrs& params) {
  return node("ai.sprat.graphengine.Conv2DBackpropFilter", {x, filter_sizes, out_backprop}, detail::changed(params));
}
inline Value Conv2DBackpropFilterD(const Value& x, const Ints& filter_sizes, const Value& out_backprop,
                                   const ConvAttrs& params) {
  return node("ai.sprat.graphengine.Conv2DBackpropFilterD", {x, out_backprop},
              detail::changed(params, {{"filter_sizes", filter_sizes}}));
}
inline Value Deconvolution(const Value& x, const Value& filter, const Value& bias = {}, const ConvAttrs& params = {}) {
  return node("ai.sprat.graphengine.Deconvolution", {x, filter, bias}, detail::changed(params));
}
inline Value DepthwiseConv2D(const Value& x, const Value& filter, const Value& bias = {},
                             const ConvAttrs& params = {}) {
  return node("ai.sprat.graphengine.DepthwiseConv2D", {x, filter, bias}, detail::changed(params));
}
inline Value DepthwiseConv2DBackpropInput(const Integers& input_size, const Value& filter, const Value& out_backprop,
                                          const ConvAttrs& params = {}) {
  return node("ai.sprat.graphengine.DepthwiseConv2DBackpropInput", {input_size, filter, out_backprop},
              detail::changed(params));
}
inline Value DepthwiseConv2DBackpropInputD(const Ints& input_size, const Value& filter, const Value& out_backprop,
                                           const ConvAttrs& params = {}) {
  return node("ai.sprat.graphengine.DepthwiseConv2DBackpropInputD", {filter, out_backprop},
              detail::changed(params, {{"input_size", input_size}}));
}
inline Value DepthwiseConv2DBackpropFilter(const Value& input, const Integers& filter_size, const Value& out_backprop,
                                           const ConvAttrs& params = {}) {
  return node("ai.sprat.graphengine.DepthwiseConv2DBackpropFilter", {input, filter_size, out_backprop},
              detail::changed(params));
}
inline Value DepthwiseConv2DBackpropFilterD(const Value& input, const Ints& filter_size, const Value& out_backprop,
                                            const ConvAttrs& params = {}) {
  return node("ai.sprat.graphengine.DepthwiseConv2DBackpropFilterD", {input, out_backprop},
              detail::changed(params, {{"filter_size", filter_size}}));
}

inline Value BiasAddGrad(const Value& x, DataFormat data_format = DataFormat::NHWC) {
  return node("ai.sprat.graphengine.BiasAddGrad", {x}, {detail::attribute_of("data_format", data_format)});
}

// The CCE convolutions, whose enums are numbered as upstream numbers them

enum class CCEMode { convolution = 0, cross_correlation = 1 };
enum class CCEPadMode { given = 0, same = 1, valid = 2 };
enum class CCEFormat { NCHW = 0, NHWC = 1 };

struct CCEAttrs {
  int64_t group = 1;
  Ints stride{1, 1};
  Ints dilation{1, 1};
  Ints pad{0, 0, 0, 0};  // Top, bottom, left, right.
  CCEMode mode = CCEMode::cross_correlation;
  CCEPadMode pad_mode = CCEPadMode::given;  // Conv2DBackpropFilterCCE calls it `padding`.
  CCEPadMode padding = CCEPadMode::given;
  // Only for Conv2DCCE, whose weights must agree with them unless they are 0.
  Ints kernel{0, 0};
  int64_t num_output = 0;
  // Only for Conv2DBackpropInputCCE.
  CCEFormat format = CCEFormat::NCHW;
  Ints conv_grad_input_output_shape{0, 0, 0, 0};
  // Only for Conv2DBackpropFilterCCE.
  Ints conv_grad_filter_output_shape{0, 0, 0, 0};
  SPRAT_ATTRIBUTES(group, stride, dilation, pad, mode, pad_mode, padding, kernel, num_output, format,
                   conv_grad_input_output_shape, conv_grad_filter_output_shape)
};

inline Value Conv2DCCE(const Value& x, const Value& w, const Value& b = {}, const CCEAttrs& params = {}) {
  return node("ai.sprat.graphengine.Conv2DCCE", {x, w, b}, detail::changed(params));
}
inline Value Conv2DBackpropInputCCE(const Integers& input_sizes, const Value& filter, const Value& out_backprop,
                                    const CCEAttrs& params = {}) {
  return node("ai.sprat.graphengine.Conv2DBackpropInputCCE", {input_sizes, filter, out_backprop},
              detail::changed(params));
}
inline Value Conv2DBackpropFilterCCE(const Value& x, const Integers& filter_sizes, const Value& out_backprop,
                                     const CCEAttrs& params = {}) {
  return node("ai.sprat.graphengine.Conv2DBackpropFilterCCE", {x, filter_sizes, out_backprop}, detail::changed(params));
}

// Fractional pools, on NHWC

struct FractionalPoolAttrs {
  Reals pooling_ratio{};  // Required: {1, rows, columns, 1}.
  bool pseudo_random = false;
  bool overlapping = false;
  bool deterministic = false;
  int64_t seed = 0, seed2 = 0;
  SPRAT_ATTRIBUTES(pooling_ratio, pseudo_random, overlapping, deterministic, seed, seed2)
};

inline FractionalPooled FractionalMaxPool(const Value& x, const FractionalPoolAttrs& params) {
  return detail::node_giving<FractionalPooled>("ai.sprat.graphengine.FractionalMaxPool", {x}, detail::changed(params));
}
inline FractionalPooled FractionalAvgPool(const Value& x, const FractionalPoolAttrs& params) {
  return detail::node_giving<FractionalPooled>("ai.sprat.graphengine.FractionalAvgPool", {x}, detail::changed(params));
}
inline Value FractionalMaxPoolGrad(const Value& orig_input, const Value& orig_output, const Value& out_backprop,
                                   const Integers& rows, const Integers& cols, bool overlapping = false) {
  return node("ai.sprat.graphengine.FractionalMaxPoolGrad", {orig_input, orig_output, out_backprop, rows, cols},
              {{"overlapping", overlapping}});
}
inline Value FractionalAvgPoolGrad(const Integers& orig_input_tensor_shape, const Value& out_backprop,
                                   const Integers& rows, const Integers& cols, bool overlapping = false) {
  return node("ai.sprat.graphengine.FractionalAvgPoolGrad", {orig_input_tensor_shape, out_backprop, rows, cols},
              {{"overlapping", overlapping}});
}

// Others

// `n` is an int32 scalar.
inline Value NthElement(const Value& x, const Value& n, bool reverse = false) {
  return node("ai.sprat.graphengine.NthElement", {x, n}, {{"reverse", reverse}});
}
inline Value NthElement(const Value& x, int32_t n, bool reverse = false) {
  return NthElement(x, x.builder().constant(view(&n, {})), reverse);
}
inline Value DataFormatVecPermute(const Value& x, const std::string& src_format = "NHWC",
                                  const std::string& dst_format = "NCHW") {
  return node("ai.sprat.graphengine.DataFormatVecPermute", {x},
              {{"src_format", src_format}, {"dst_format", dst_format}});
}

}  // namespace graphengine
}  // namespace v1
}  // namespace sprat
// NOLINTEND(readability-identifier-naming)
