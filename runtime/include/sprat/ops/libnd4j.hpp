// Typed calls for libnd4j's operators, under its own names. docs/operators/libnd4j.md defines them.
#pragma once

#include <array>
#include <sprat/builder.hpp>

namespace sprat {
inline namespace v1 {
namespace libnd4j {

// Numbered as in the integer arguments.
enum class PadMode { given = 0, same = 1, causal = 2 };
enum class DataLayout { channels_first = 0, channels_last = 1 };
// Of a convolution: [kernel..., C, M], [M, C, kernel...] or [M, kernel..., C].
enum class WeightFormat { yxio = 0, oiyx = 1, oyxi = 2 };

// One integer for each spatial axis.
template <size_t Rank>
using PerAxis = std::array<int64_t, Rank>;

namespace internal {

template <size_t Rank>
constexpr PerAxis<Rank> ones() {
  PerAxis<Rank> sizes{};
  for (int64_t& size : sizes) size = 1;
  return sizes;
}

// The integer arguments, from numbers, enums and arrays.
template <class... Fields>
Ints joined(const Fields&... fields) {
  Ints list;
  const auto append = [&](const auto& field) {
    if constexpr (std::is_class_v<std::decay_t<decltype(field)>>) {
      for (const int64_t each : field) list.push_back(each);
    } else {
      list.push_back(static_cast<int64_t>(field));
    }
  };
  (append(fields), ...);
  return list;
}

// An absent input leaves no gap.
inline std::vector<Value> add(const std::string& name, const std::vector<Operand>& inputs, const Ints& iargs,
                              size_t output_count, const std::optional<Reals>& targs = {}) {
  NewNode added{"ai.sprat.libnd4j." + name, {}, {{"iargs", iargs}, {"targs", targs}}, output_count};
  std::copy_if(inputs.begin(), inputs.end(), std::back_inserter(added.inputs),
               [](const Operand& input) { return !input.empty(); });
  return add_node(added);
}

inline Value call(const std::string& name, const std::vector<Operand>& inputs, const Ints& iargs) {
  return add(name, inputs, iargs, 1).front();
}

}  // namespace internal

// Convolutions. A bias may be {}, and then has an empty gradient.

template <size_t Rank>
struct ConvArgs {
  PerAxis<Rank> kernel{};  // 0 takes the size from the weights.
  PerAxis<Rank> stride = internal::ones<Rank>();
  PerAxis<Rank> pad{};
  PerAxis<Rank> dilation = internal::ones<Rank>();
  PadMode mode = PadMode::given;
  DataLayout layout = DataLayout::channels_first;
  WeightFormat w_format = WeightFormat::yxio;

  Ints iargs() const { return internal::joined(kernel, stride, pad, dilation, mode, layout, w_format); }
};

struct Gradients {
  Value dx, dw, db;
};

namespace internal {

inline Gradients gradients(const std::string& name, const Value& x, const Value& w, const Value& b, const Value& dy,
                           const Ints& iargs) {
  const std::vector<Value> outputs = add(name, {x, w, b, dy}, iargs, b.empty() ? 2 : 3);
  return {outputs[0], outputs[1], b.empty() ? Value() : outputs[2]};
}

}  // namespace internal

inline Value conv1d(const Value& x, const Value& w, const Value& b = {}, const ConvArgs<1>& args = {}) {
  return internal::call("conv1d", {x, w, b}, args.iargs());
}
inline Gradients conv1d_bp(const Value& x, const Value& w, const Value& b, const Value& dy,
                           const ConvArgs<1>& args = {}) {
  return internal::gradients("conv1d_bp", x, w, b, dy, args.iargs());
}
inline Value conv2d(const Value& x, const Value& w, const Value& b = {}, const ConvArgs<2>& args = {}) {
  return internal::call("conv2d", {x, w, b}, args.iargs());
}
inline Gradients conv2d_bp(const Value& x, const Value& w, const Value& b, const Value& dy,
                           const ConvArgs<2>& args = {}) {
  return internal::gradients("conv2d_bp", x, w, b, dy, args.iargs());
}
inline Value conv3dnew(const Value& x, const Value& w, const Value& b = {}, const ConvArgs<3>& args = {}) {
  return internal::call("conv3dnew", {x, w, b}, args.iargs());
}
inline Gradients conv3dnew_bp(const Value& x, const Value& w, const Value& b, const Value& dy,
                              const ConvArgs<3>& args = {}) {
  return internal::gradients("conv3dnew_bp", x, w, b, dy, args.iargs());
}
inline Value depthwise_conv2d(const Value& x, const Value& w, const Value& b = {}, const ConvArgs<2>& args = {}) {
  return internal::call("depthwise_conv2d", {x, w, b}, args.iargs());
}
inline Gradients depthwise_conv2d_bp(const Value& x, const Value& w, const Value& b, const Value& dy,
                                     const ConvArgs<2>& args = {}) {
  return internal::gradients("depthwise_conv2d_bp", x, w, b, dy, args.iargs());
}
inline Value deconv2d(const Value& x, const Value& w, const Value& b = {}, const ConvArgs<2>& args = {}) {
  return internal::call("deconv2d", {x, w, b}, args.iargs());
}
inline Gradients deconv2d_bp(const Value& x, const Value& w, const Value& b, const Value& dy,
                             const ConvArgs<2>& args = {}) {
  return internal::gradients("deconv2d_bp", x, w, b, dy, args.iargs());
}
inline Value deconv3d(const Value& x, const Value& w, const Value& b = {}, const ConvArgs<3>& args = {}) {
  return internal::call("deconv3d", {x, w, b}, args.iargs());
}
inline Gradients deconv3d_bp(const Value& x, const Value& w, const Value& b, const Value& dy,
                             const ConvArgs<3>& args = {}) {
  return internal::gradients("deconv3d_bp", x, w, b, dy, args.iargs());
}
inline Value conv2d_input_bp(const Integers& x_shape, const Value& w, const Value& dy, const ConvArgs<2>& args = {}) {
  return internal::call("conv2d_input_bp", {x_shape, w, dy}, args.iargs());
}
inline Value deconv2d_tf(const Integers& output_shape, const Value& w, const Value& x, const ConvArgs<2>& args = {}) {
  return internal::call("deconv2d_tf", {output_shape, w, x}, args.iargs());
}

struct PointwiseArgs {
  DataLayout layout = DataLayout::channels_first;
  WeightFormat w_format = WeightFormat::yxio;

  Ints iargs() const { return internal::joined(layout, w_format); }
};

inline Value pointwise_conv2d(const Value& x, const Value& w, const Value& b = {}, const PointwiseArgs& args = {}) {
  return internal::call("pointwise_conv2d", {x, w, b}, args.iargs());
}

struct SeparableGradients {
  Value dx, dw_depth, dw_point, db;
};

inline Value sconv2d(const Value& x, const Value& w_depth, const Value& w_point = {}, const Value& b = {},
                     const ConvArgs<2>& args = {}) {
  return internal::call("sconv2d", {x, w_depth, w_point, b}, args.iargs());
}
inline SeparableGradients sconv2d_bp(const Value& x, const Value& dy, const Value& w_depth, const Value& w_point = {},
                                     const Value& b = {}, const ConvArgs<2>& args = {}) {
  const size_t count = 2 + (w_point.empty() ? 0 : 1) + (b.empty() ? 0 : 1);
  const std::vector<Value> outputs = internal::add("sconv2d_bp", {x, dy, w_depth, w_point, b}, args.iargs(), count);
  return {outputs[0], outputs[1], w_point.empty() ? Value() : outputs[2], b.empty() ? Value() : outputs.back()};
}

// Pools

template <size_t Rank>
struct PoolArgs {
  PerAxis<Rank> kernel{};  // Required.
  PerAxis<Rank> stride = internal::ones<Rank>();
  PerAxis<Rank> pad{};
  PerAxis<Rank> dilation = internal::ones<Rank>();
  PadMode mode = PadMode::given;
  int64_t extra = 0;  // For an average, 1 counts the padding. For a p-norm, it is p.
  DataLayout layout = DataLayout::channels_first;

  Ints iargs() const { return internal::joined(kernel, stride, pad, dilation, mode, extra, layout); }
};

inline Value maxpool2d(const Value& x, const PoolArgs<2>& args) {
  return internal::call("maxpool2d", {x}, args.iargs());
}
inline Value maxpool2d_bp(const Value& x, const Value& dy, const PoolArgs<2>& args) {
  return internal::call("maxpool2d_bp", {x, dy}, args.iargs());
}
inline Value maxpool3dnew(const Value& x, const PoolArgs<3>& args) {
  return internal::call("maxpool3dnew", {x}, args.iargs());
}
inline Value maxpool3dnew_bp(const Value& x, const Value& dy, const PoolArgs<3>& args) {
  return internal::call("maxpool3dnew_bp", {x, dy}, args.iargs());
}
inline Value avgpool2d(const Value& x, const PoolArgs<2>& args) {
  return internal::call("avgpool2d", {x}, args.iargs());
}
inline Value avgpool2d_bp(const Value& x, const Value& dy, const PoolArgs<2>& args) {
  return internal::call("avgpool2d_bp", {x, dy}, args.iargs());
}
inline Value avgpool3dnew(const Value& x, const PoolArgs<3>& args) {
  return internal::call("avgpool3dnew", {x}, args.iargs());
}
inline Value avgpool3dnew_bp(const Value& x, const Value& dy, const PoolArgs<3>& args) {
  return internal::call("avgpool3dnew_bp", {x, dy}, args.iargs());
}
inline Value pnormpool2d(const Value& x, const PoolArgs<2>& args) {
  return internal::call("pnormpool2d", {x}, args.iargs());
}
inline Value pnormpool2d_bp(const Value& x, const Value& dy, const PoolArgs<2>& args) {
  return internal::call("pnormpool2d_bp", {x, dy}, args.iargs());
}

// Windows on NCHW

struct WindowArgs {
  PerAxis<2> kernel{};  // Required.
  PerAxis<2> stride{1, 1};
  PerAxis<2> pad{};
  PerAxis<2> dilation{1, 1};
  PadMode mode = PadMode::given;

  Ints iargs() const { return internal::joined(kernel, stride, pad, dilation, mode); }
};

// Each index counts within one image.
inline Selected max_pool_with_argmax(const Value& x, const WindowArgs& args) {
  const std::vector<Value> outputs = internal::add("max_pool_with_argmax", {x}, args.iargs(), 2);
  return {outputs[0], outputs[1]};
}
inline Value im2col(const Value& x, const WindowArgs& args, float pad_value = 0) {
  return internal::add("im2col", {x}, args.iargs(), 1, Reals{pad_value}).front();
}
inline Value im2col_bp(const Value& x, const Value& dy, const WindowArgs& args) {
  return internal::call("im2col_bp", {x, dy}, args.iargs());
}

struct Col2ImArgs {
  PerAxis<2> image{};  // Required: height and width.
  PerAxis<2> stride{1, 1};
  PerAxis<2> pad{};
  PerAxis<2> dilation{1, 1};

  Ints iargs() const { return internal::joined(stride, pad, image, dilation, 0); }
};

inline Value col2im(const Value& columns, const Col2ImArgs& args) {
  return internal::call("col2im", {columns}, args.iargs());
}

// Upsampling, whose argument is 1 for channels first

inline Value upsampling2d(const Value& x, const PerAxis<2>& factor, DataLayout layout = DataLayout::channels_last) {
  return internal::call("upsampling2d", {x}, internal::joined(factor, layout == DataLayout::channels_first));
}
inline Value upsampling3d(const Value& x, const PerAxis<3>& factor, DataLayout layout = DataLayout::channels_last) {
  return internal::call("upsampling3d", {x}, internal::joined(factor, layout == DataLayout::channels_first));
}
inline Value upsampling2d_bp(const Value& x, const Value& dy, DataLayout layout = DataLayout::channels_last) {
  return internal::call("upsampling2d_bp", {x, dy}, internal::joined(layout == DataLayout::channels_first));
}
inline Value upsampling3d_bp(const Value& x, const Value& dy, DataLayout layout = DataLayout::channels_last) {
  return internal::call("upsampling3d_bp", {x, dy}, internal::joined(layout == DataLayout::channels_first));
}

// Others

// Without axes, it takes the whole tensor.
inline Value ismax(const Value& x, const Ints& axes = {}) { return internal::call("ismax", {x}, axes); }

struct DilationArgs {
  bool same = false;
  PerAxis<2> rates{1, 1};
  PerAxis<2> strides{1, 1};

  Ints iargs() const { return internal::joined(same, 1, rates, 1, 1, strides, 1); }
};

// `x` is NHWC, and `w` is [kh, kw, C].
inline Value dilation2d(const Value& x, const Value& w, const DilationArgs& args = {}) {
  return internal::call("dilation2d", {x, w}, args.iargs());
}

}  // namespace libnd4j
}  // namespace v1
}  // namespace sprat
