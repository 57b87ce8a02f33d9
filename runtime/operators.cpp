// Joins the registry, the importer's own operators and the table of versions.
#include "runtime/operators.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "ops/registry.hpp"
#include "serialization/onnx_summary.hpp"

namespace sprat {
namespace {

// Kernels choose by sizes and attributes, so no table can tell this. A test loads ONNX's own cases on the simulated
// GPU, and checks that these are the operators that leave no step of some case to the CPU.
constexpr std::string_view gpu_operators =
    "Abs Acos Acosh Add AffineGrid And Asin Asinh Atan Atanh Attention AveragePool BatchNormalization Cast CastLike "
    "CausalConvWithState Ceil Celu CenterCropPad Clip Concat ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh "
    "DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand Expm1 EyeLike "
    "Flatten Floor Gather GatherElements GatherND GeGLU Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool "
    "Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LRN "
    "LayerNormalization LeakyRelu Less LessOrEqual Log Log1p LogSoftmax LpNormalization LpPool MatMul Max MaxPool "
    "Mean MeanVarianceNormalization Min Mish Mod Mul Neg NegativeLogLikelihoodLoss Not OneHot OptionalGetElement Or "
    "PRelu Pad Pow QLinearConv QuantizeLinear RMSNormalization Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
    "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence "
    "RotaryEmbedding Round Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax SoftmaxCrossEntropyLoss "
    "Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum SwiGLU Swish Tan Tanh ThresholdedRelu Tile Transpose "
    "Trilu Unsqueeze Upsample Where Xor ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.Binarizer "
    "ai.onnx.preview.FlexAttention";

}  // namespace

std::vector<Operator> all_operators() {
  const std::set<std::string_view> on_gpu = absl::StrSplit(gpu_operators, ' ');
  std::vector<std::string_view> names = registered_names();
  names.insert(names.end(), std::begin(structural_operators), std::end(structural_operators));
  std::vector<Operator> operators;
  for (const std::string_view full_name : names) {
    const size_t dot = full_name.rfind('.');
    const std::string_view domain = dot == std::string_view::npos ? "" : full_name.substr(0, dot);
    const std::string_view name = full_name.substr(dot + 1);
    operators.push_back({std::string(domain.empty() ? "ai.onnx" : domain), std::string(name), versions_of(domain, name),
                         on_gpu.contains(full_name)});
  }
  std::ranges::sort(operators, {}, [](const Operator& each) { return std::tie(each.domain, each.name); });
  return operators;
}

}  // namespace sprat
