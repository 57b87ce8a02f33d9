// The one table of versions. A test checks it against the onnx package's definitions.
#include "ops/versions.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "ops/registry.hpp"

namespace sprat {
namespace {

// Before this opset of the default domain, operators broadcast and took their arguments in other ways.
constexpr int first_full_opset = 7;

struct Domain {
  std::string_view name;
  int newest;
};

constexpr Domain domains[] = {{"", newest_opset}, {"ai.onnx.ml", 5}, {"ai.onnx.preview", 1}, {"com.microsoft", 1}};

// Operators that came in one opset, and have the definitions that sprat runs from one opset on.
struct Generation {
  std::string_view domain;
  int introduced;
  int oldest;
  std::string_view names;
};

// What is not listed dates from the first opset of its domain.
constexpr Generation generations[] = {
    {"", 1, 2, "GlobalLpPool LpPool Pad Split"},
    {"", 1, 4, "Concat"},
    {"", 1, 5, "Reshape"},
    {"", 1, 6,
     "Abs Cast Ceil Clip Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log Max Mean Min Neg "
     "Reciprocal Relu Selu Sigmoid Sqrt Sum Tanh Tile"},
    {"", 1, 7,
     "Add And AveragePool BatchNormalization Div Dropout Equal GRU Gemm Greater LSTM Less Mul Or PRelu Pow RNN "
     "Sub Upsample Xor"},
    {"", 7, 7, "Acos Asin Atan Cos Multinomial Sin Tan"},
    {"", 8, 8, "Expand Scan"},
    {"", 9, 9,
     "Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool MeanVarianceNormalization "
     "NonZero OneHot Scatter Shrink Sign Sinh TfIdfVectorizer Where"},
    {"", 10, 10,
     "ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression QLinearConv QLinearMatMul "
     "QuantizeLinear Resize ReverseSequence RoiAlign StringNormalizer ThresholdedRelu"},
    {"", 11, 11,
     "BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear GatherElements GatherND Range Round "
     "ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
     "SequenceLength SplitToSequence Unique"},
    {"", 12, 12, "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    {"", 14, 14, "HardSwish Trilu"},
    {"", 15, 15, "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement"},
    {"", 16, 16, "GridSample"},
    {"", 17, 17, "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT SequenceMap"},
    {"", 18, 18, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im GroupNormalization Mish"},
    {"", 19, 19, "DeformConv"},
    {"", 20, 20, "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit"},
    {"", 23, 23, "Attention RMSNormalization RotaryEmbedding"},
    {"", 24, 24, "Swish TensorScatter"},
    {"", 26, 26, "BitCast CumProd"},
    {"", 27, 27, "CausalConvWithState LinearAttention"},
    {"", 28, 28, "SwiGLU"},
    {"", 29, 29, "DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack"},
    {"ai.onnx.ml", 5, 5, "TreeEnsemble"},
};

int newest_of(std::string_view domain) {
  const Domain* found = std::ranges::find(domains, domain, &Domain::name);
  return found == std::end(domains) ? 1 : found->newest;
}

Generation generation_of(std::string_view domain, std::string_view name) {
  for (const Generation& generation : generations) {
    if (generation.domain != domain) continue;
    for (const std::string_view each : absl::StrSplit(generation.names, ' ')) {
      if (each == name) return generation;
    }
  }
  return {domain, 1, 1, name};
}

}  // namespace

Versions versions_of(std::string_view domain, std::string_view name) {
  return {generation_of(domain, name).oldest, newest_of(domain)};
}

void check_version(std::string_view domain, std::string_view name, int version) {
  if (version < 1 || version > newest_of(domain)) {
    fail(ErrorCode::unsupported, "opset {} of {} is not supported; the newest is {}", version,
         domain.empty() ? "ai.onnx" : domain, newest_of(domain));
  }
  if (!domain.empty() || version >= first_full_opset) return;
  const Generation generation = generation_of(domain, name);
  if (version < generation.introduced || version >= generation.oldest) return;
  fail(ErrorCode::unsupported, "{} of opset {} is not supported, since it changed in opset {}; convert the model", name,
       version, generation.oldest);
}

}  // namespace sprat
