// Joins the registry, the importer's own operators and the table of versions.
#include "runtime/operators.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>

#include "ops/registry.hpp"
#include "serialization/onnx/reading/summary.hpp"

namespace sprat {
namespace {

// Kernels choose by sizes and attributes, so no table can tell this. A test loads sample nodes on the simulated GPU,
// and checks that these are the operators of each domain that leave no step of some sample to the CPU.
constexpr std::pair<std::string_view, std::string_view> gpu_operators[] = {
    {"ai.onnx",
     "Abs Acos Acosh Add AffineGrid And Asin Asinh Atan Atanh Attention AveragePool BatchNormalization Cast CastLike "
     "CausalConvWithState Ceil Celu CenterCropPad Clip Concat ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh "
     "DeformConv DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand Expm1 "
     "EyeLike Flatten Floor Gather GatherElements GatherND GeGLU Gelu Gemm GlobalAveragePool GlobalLpPool "
     "GlobalMaxPool Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization "
     "IsInf IsNaN LRN LayerNormalization LeakyRelu Less LessOrEqual Log Log1p LogSoftmax LpNormalization LpPool MatMul "
     "Max MaxPool MaxRoiPool Mean MeanVarianceNormalization Min Mish Mod Mul Neg NegativeLogLikelihoodLoss Not OneHot "
     "OptionalGetElement Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization Reciprocal "
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare Relu "
     "Reshape Resize ReverseSequence RoiAlign RotaryEmbedding Round Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice "
     "Softmax SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum SwiGLU Swish Tan Tanh "
     "ThresholdedRelu Tile Transpose Trilu Unsqueeze Upsample Where Xor"},
    {"ai.onnx.ml", "ArrayFeatureExtractor Binarizer"},
    {"ai.onnx.preview", "FlexAttention"},
    {"ai.sprat",
     "AdaptivePool AnchorGenerator AveragePoolGrad AverageRoiPool ConvGradInput ConvGradWeight DeformableRoiPool "
     "Dilation2D FakeQuant FractionalPool FractionalPoolGrad Im2Col LpPoolGrad MaxPoolGrad PSRoiPool RoiPerspective"},
    {"ai.sprat.graphengine",
     "BiasAddGrad Conv2D Conv2DBackpropFilter Conv2DBackpropFilterCCE Conv2DBackpropFilterD Conv2DBackpropInput "
     "Conv2DBackpropInputCCE Conv2DBackpropInputD Conv2DCCE DataFormatVecPermute Deconvolution DepthwiseConv2D "
     "DepthwiseConv2DBackpropFilter DepthwiseConv2DBackpropFilterD DepthwiseConv2DBackpropInput "
     "DepthwiseConv2DBackpropInputD"},
    {"ai.sprat.libnd4j",
     "avgpool2d avgpool2d_bp avgpool3dnew avgpool3dnew_bp conv1d conv1d_bp conv2d conv2d_bp conv2d_input_bp conv3dnew "
     "conv3dnew_bp deconv2d deconv2d_bp deconv2d_tf deconv3d deconv3d_bp depthwise_conv2d depthwise_conv2d_bp "
     "dilation2d im2col maxpool2d maxpool2d_bp maxpool3dnew maxpool3dnew_bp pnormpool2d pnormpool2d_bp "
     "pointwise_conv2d sconv2d sconv2d_bp upsampling2d upsampling2d_bp upsampling3d upsampling3d_bp"},
    {"ai.sprat.megengine",
     "adaptive_pooling batch_norm batch_norm_no_statistic conv_bias_activation conv_bias_activation_v1 convolution "
     "convolution3d convolution_v0 deconvolution deconvolution3d deconvolution_v0 deformable_conv "
     "deformable_psroi_pooling fake_quant images2neibs lrn mask_convolution mask_propagate pooling roi_align "
     "roi_pooling tqt"},
    {"ai.sprat.paddle", "anchor_generator psroi_pool roi_perspective_transform roialign_pool"},
};

}  // namespace

std::vector<Operator> all_operators() {
  std::map<std::string_view, std::set<std::string_view>> on_gpu;
  for (const auto& [domain, list] : gpu_operators) on_gpu.emplace(domain, absl::StrSplit(list, ' '));
  std::vector<std::string_view> names = registered_names();
  names.insert(names.end(), std::begin(structural_operators), std::end(structural_operators));
  std::vector<Operator> operators;
  for (const std::string_view full_name : names) {
    const size_t dot = full_name.rfind('.');
    const std::string_view domain = dot == std::string_view::npos ? "" : full_name.substr(0, dot);
    const std::string_view name = full_name.substr(dot + 1);
    const std::string_view shown = domain.empty() ? "ai.onnx" : domain;
    operators.push_back(
        {std::string(shown), std::string(name), versions_of(domain, name), on_gpu[shown].contains(name)});
  }
  std::ranges::sort(operators, {}, [](const Operator& each) { return std::tie(each.domain, each.name); });
  return operators;
}

}  // namespace sprat
