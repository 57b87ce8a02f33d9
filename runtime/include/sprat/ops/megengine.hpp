// Typed calls for MegEngine's operators, under its own names. docs/operators/megengine.md defines them.
#pragma once

#include <sprat/builder.hpp>

// NOLINTBEGIN(readability-identifier-naming)
namespace sprat {
inline namespace v1 {
namespace megengine {

SPRAT_SPELLED_ENUM(Mode, CROSS_CORRELATION, CONVOLUTION)
SPRAT_SPELLED_ENUM(Sparse, DENSE, GROUP)
SPRAT_SPELLED_ENUM(Format, NCHW, NHWC, NCHW4, NCHW8, NCHW32, NCHW4_NCHW, NCHW4_NCHW32, NCHW32_NCHW4, NCHW44, NCHW88,
                   NCHW44_DOT, CHWN4, NHWCD4)
SPRAT_SPELLED_ENUM(Format3D, NCDHW, NDHWC)
SPRAT_SPELLED_ENUM(NonlineMode, IDENTITY, RELU, SIGMOID, H_SWISH)
SPRAT_SPELLED_ENUM(DataType, FLOAT, FLOAT_IO16xC32, INT8x8x16, INT8x8x32, QUINT8x8x32, INT8x8xX)
SPRAT_SPELLED_ENUM(DType, float32, int16, int32, qint32, qint8, quint8)

// Convolutions

struct ConvolutionParams {
  Mode mode = Mode::CROSS_CORRELATION;
  Sparse sparse = Sparse::DENSE;
  Format format = Format::NCHW;
  int64_t pad_h = 0, pad_w = 0;
  int64_t stride_h = 1, stride_w = 1;
  int64_t dilate_h = 1, dilate_w = 1;
  NonlineMode nonlineMode = NonlineMode::IDENTITY;  // Only with a bias.
  DataType data_type = DataType::FLOAT;  // Only for convolution_v0, deconvolution_v0 and conv_bias_activation_v1.
  int64_t spatial_groups_h = 1, spatial_groups_w = 1;  // Only for local_share.
  // An integer tensor without a scale is a plain one.
  std::optional<float> src_scale{}, filter_scale{}, bias_scale{};
  int64_t src_zero_point = 0, filter_zero_point = 0;
  std::optional<DType> out_dtype{};
  std::optional<float> out_scale{};
  int64_t out_zero_point = 0;
  SPRAT_ATTRIBUTES(mode, sparse, format, pad_h, pad_w, stride_h, stride_w, dilate_h, dilate_w, nonlineMode, data_type,
                   spatial_groups_h, spatial_groups_w, src_scale, filter_scale, bias_scale, src_zero_point,
                   filter_zero_point, out_dtype, out_scale, out_zero_point)
};

inline Value convolution(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.convolution", {src, filter}, detail::changed(params));
}
inline Value convolution_v0(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.convolution_v0", {src, filter}, detail::changed(params));
}
inline Value deconvolution(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.deconvolution", {src, filter}, detail::changed(params));
}
inline Value deconvolution_v0(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.deconvolution_v0", {src, filter}, detail::changed(params));
}
inline Value conv_bias_activation(const Value& src, const Value& filter, const Value& bias,
                                  const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.conv_bias_activation", {src, filter, bias}, detail::changed(params));
}
inline Value conv_bias_activation_v1(const Value& src, const Value& filter, const Value& bias,
                                     const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.conv_bias_activation_v1", {src, filter, bias}, detail::changed(params));
}
inline Value batch_conv_bias_activation(const Value& src, const Value& filter, const Value& bias,
                                        const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.batch_conv_bias_activation", {src, filter, bias}, detail::changed(params));
}
inline Value mask_convolution(const Value& src, const Value& filter, const Value& mask,
                              const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.mask_convolution", {src, filter, mask}, detail::changed(params));
}
inline Value deformable_conv(const Value& im, const Value& filter, const Value& offset, const Value& mask,
                             const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.deformable_conv", {im, filter, offset, mask}, detail::changed(params));
}
inline Value local(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.local", {src, filter}, detail::changed(params));
}
inline Value local_v1(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.local_v1", {src, filter}, detail::changed(params));
}
inline Value group_local(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.group_local", {src, filter}, detail::changed(params));
}
inline Value local_share(const Value& src, const Value& filter, const ConvolutionParams& params = {}) {
  return node("ai.sprat.megengine.local_share", {src, filter}, detail::changed(params));
}

struct Convolution3DParams {
  Mode mode = Mode::CROSS_CORRELATION;
  Sparse sparse = Sparse::DENSE;
  Format3D format = Format3D::NCDHW;
  int64_t pad_d = 0, pad_h = 0, pad_w = 0;
  int64_t stride_d = 1, stride_h = 1, stride_w = 1;
  int64_t dilate_d = 1, dilate_h = 1, dilate_w = 1;
  SPRAT_ATTRIBUTES(mode, sparse, format, pad_d, pad_h, pad_w, stride_d, stride_h, stride_w, dilate_d, dilate_h,
                   dilate_w)
};

inline Value convolution3d(const Value& src, const Value& filter, const Convolution3DParams& params = {}) {
  return node("ai.sprat.megengine.convolution3d", {src, filter}, detail::changed(params));
}
inline Value deconvolution3d(const Value& src, const Value& filter, const Convolution3DParams& params = {}) {
  return node("ai.sprat.megengine.deconvolution3d", {src, filter}, detail::changed(params));
}

// Windows and pools

struct MaskPropagateParams {
  int64_t pad_h = 0, pad_w = 0;
  int64_t stride_h = 1, stride_w = 1;
  int64_t kernel_h = 1, kernel_w = 1;
  int64_t dilate_h = 1, dilate_w = 1;
  SPRAT_ATTRIBUTES(pad_h, pad_w, stride_h, stride_w, kernel_h, kernel_w, dilate_h, dilate_w)
};

inline Value mask_propagate(const Value& src, const MaskPropagateParams& params = {}) {
  return node("ai.sprat.megengine.mask_propagate", {src}, detail::changed(params));
}

struct Images2NeibsParams {
  int64_t pad_h = 0, pad_w = 0;
  int64_t stride_h = 1, stride_w = 1;
  int64_t window_h = 3, window_w = 3;
  SPRAT_ATTRIBUTES(pad_h, pad_w, stride_h, stride_w, window_h, window_w)
};

inline Value images2neibs(const Value& src, const Images2NeibsParams& params = {}) {
  return node("ai.sprat.megengine.images2neibs", {src}, detail::changed(params));
}

SPRAT_SPELLED_ENUM(PoolingMode, MAX, AVERAGE, AVERAGE_COUNT_EXCLUDE_PADDING)

struct PoolingParams {
  PoolingMode mode = PoolingMode::MAX;
  Format format = Format::NCHW;
  // Not for adaptive_pooling.
  int64_t pad_h = 0, pad_w = 0;
  int64_t stride_h = 2, stride_w = 2;
  int64_t window_h = 2, window_w = 2;

  std::optional<float> src_scale{};
  int64_t src_zero_point = 0;
  SPRAT_ATTRIBUTES(mode, format, pad_h, pad_w, stride_h, stride_w, window_h, window_w, src_scale, src_zero_point)
};

inline Value pooling(const Value& src, const PoolingParams& params = {}) {
  return node("ai.sprat.megengine.pooling", {src}, detail::changed(params));
}
inline Value adaptive_pooling(const Value& src, const Integers& out_shape, const PoolingParams& params = {}) {
  return node("ai.sprat.megengine.adaptive_pooling", {src, out_shape}, detail::changed(params));
}

// Regions. `rois` is [R, 5], with the batch index first.

SPRAT_SPELLED_ENUM(ROIMode, MAX, AVERAGE)

struct ROIPoolingParams {
  ROIMode mode = ROIMode::MAX;
  float scale = 1;
  SPRAT_ATTRIBUTES(mode, scale)
};

inline Value roi_pooling(const Value& src, const Value& rois, const Integers& dest_shape,
                         const ROIPoolingParams& params = {}) {
  return node("ai.sprat.megengine.roi_pooling", {src, rois, dest_shape}, detail::changed(params));
}

struct ROIAlignParams {
  ROIMode mode = ROIMode::MAX;
  float spatial_scale = 1;
  float offset = 0;
  int64_t pooled_height = 1, pooled_width = 1;
  int64_t sample_height = 2, sample_width = 2;
  SPRAT_ATTRIBUTES(mode, spatial_scale, offset, pooled_height, pooled_width, sample_height, sample_width)
};

inline Value roi_align(const Value& src, const Value& rois, const ROIAlignParams& params = {}) {
  return node("ai.sprat.megengine.roi_align", {src, rois}, detail::changed(params));
}

struct DeformablePSROIPoolingParams {
  bool no_trans = true;
  float spatial_scale = 1;
  float trans_std = 1;
  int64_t pooled_h = 1, pooled_w = 1;
  int64_t part_size = 1;
  int64_t sample_per_part = 1;
  SPRAT_ATTRIBUTES(no_trans, spatial_scale, trans_std, pooled_h, pooled_w, part_size, sample_per_part)
};

inline CountedPool deformable_psroi_pooling(const Value& data, const Value& rois, const Value& trans,
                                            const DeformablePSROIPoolingParams& params = {}) {
  return detail::node_giving<CountedPool>("ai.sprat.megengine.deformable_psroi_pooling", {data, rois, trans},
                                          detail::changed(params));
}

// Normalizations

struct LRNParams {
  int64_t n = 5;
  float k = 2;
  float alpha = 1e-4F;
  float beta = 0.75F;
  SPRAT_ATTRIBUTES(n, k, alpha, beta)
};

inline Value lrn(const Value& src, const LRNParams& params = {}) {
  return node("ai.sprat.megengine.lrn", {src}, detail::changed(params));
}

SPRAT_SPELLED_ENUM(ParamDim, DIM_11HW, DIM_1CHW, DIM_1C11)
SPRAT_SPELLED_ENUM(FwdMode, TRAINING, INFERENCE)

struct BatchNormParams {
  ParamDim param_dim = ParamDim::DIM_11HW;
  FwdMode fwd_mode = FwdMode::TRAINING;
  float epsilon = 1e-4F;
  float avg_factor = 1;
  SPRAT_ATTRIBUTES(param_dim, fwd_mode, epsilon, avg_factor)
};

struct Normalized {
  Value running_mean, running_variance, save_mean, save_inv_variance, y;
};

// In inference, all but `y` are empty.
inline Normalized batch_norm(const Value& x, const Value& scale, const Value& bias, const Value& running_mean,
                             const Value& running_variance, const BatchNormParams& params = {}) {
  NewNode added{
      "ai.sprat.megengine.batch_norm", {x, scale, bias, running_mean, running_variance}, detail::changed(params)};
  if (params.fwd_mode != FwdMode::INFERENCE)
    return detail::node_giving<Normalized>(added.type, added.inputs, added.attributes);
  added.first_output = 4;
  return {{}, {}, {}, {}, add_node(added).front()};
}
// The running statistics are empty.
inline Normalized batch_norm_no_statistic(const Value& x, const Value& scale, const Value& bias,
                                          const BatchNormParams& params = {}) {
  const auto [mean, inv_variance, y] =
      node<3>("ai.sprat.megengine.batch_norm_no_statistic", {x, scale, bias}, detail::changed(params));
  return {{}, {}, mean, inv_variance, y};
}

// Quantization

inline Value fake_quant(const Value& src, const Operand& scale, const Operand& zero_point,
                        const FakeQuantParams& params = {}) {
  return node("ai.sprat.megengine.fake_quant", {src, scale, zero_point}, detail::changed(params));
}
// The step is 2 to the power of `scale`.
inline Value tqt(const Value& src, const Operand& scale, const FakeQuantParams& params = {}) {
  return node("ai.sprat.megengine.tqt", {src, scale}, detail::changed(params));
}

}  // namespace megengine
}  // namespace v1
}  // namespace sprat
// NOLINTEND(readability-identifier-naming)
