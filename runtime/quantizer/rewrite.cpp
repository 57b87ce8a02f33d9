#include "runtime/quantizer/rewrite.hpp"

#include "runtime/quantizer/editor.hpp"
#include "runtime/quantizer/rounding.hpp"
#include "serialization/onnx/writing/parts.hpp"

namespace sprat::quantizer {
namespace {

// Half the range of an int32, so that the sum of products has room too.
constexpr float largest_bias_code = 1 << 30;

const Attribute to_float = int64_t{static_cast<int>(Element::f32)};

Tensor zeros(Element element, int64_t count) {
  Tensor tensor(element, {count});
  std::memset(tensor.bytes(), 0, tensor.byte_size());
  return tensor;
}

// Rounding the weights shifts the mean of each output channel. The bias can take that back.
std::vector<float> corrected_bias(const Layer& layer, const Matrix& matrix, const RowCodes& rounded,
                                  const Means& means) {
  const int64_t inputs = layer.is_conv() ? layer.weights.extents()[1] : matrix.depth;  // Of one group.
  const int64_t taps = matrix.depth / inputs;
  const int64_t rows_a_group = matrix.rows / (std::ssize(means.sums) / inputs);
  std::vector<float> bias = layer.bias;
  bias.resize(matrix.rows);
  const float* weight = matrix.values.data();
  const int8_t* code = rounded.codes.data<int8_t>();
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const float scale = rounded.scales.data<float>()[row];
    double shift = 0;
    for (int64_t input = row / rows_a_group * inputs, end = input + inputs; input < end; ++input) {
      float miss = 0;
      for (int64_t tap = 0; tap < taps; ++tap) miss += *weight++ - scale * static_cast<float>(*code++);
      shift += miss * means[input];
    }
    bias[row] += static_cast<float>(shift);
  }
  return bias;
}

class Rewriter {
 public:
  Rewriter(const Network& network, const Settings& settings, const Calibration& calibration)
      : network_(network), settings_(settings), calibration_(calibration), editor_(network.draft()) {}

  void choose_grids(Placement placement) {
    placement_ = std::move(placement);
    ByName<Histogram> merged;
    for (const auto& [name, group] : placement_.groups) merged[group].add(calibration_.histograms.at(name));
    for (const auto& [group, all] : merged) grids_[group] = all.grid(settings_.range_method, settings_.percentile);
  }

  Draft rewrite(std::span<const Layer> layers, const Choice& choice) && {
    HashMap<const proto::Node*, size_t> chosen;
    HashSet<const proto::Node*> folded;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (!choice[i]) continue;
      chosen[layers[i].node] = i;
      folded.insert(layers[i].folded.begin(), layers[i].folded.end());
    }
    for (const proto::Node* node : network_.nodes()) {
      if (const auto found = chosen.find(node); found != chosen.end()) {
        add_layer(layers[found->second], found->second);
      } else if (!folded.contains(node)) {
        add_plain(*node);
      }
    }
    return std::move(editor_).finish();
  }

 private:
  void add_plain(proto::Node node) {
    for (std::string& input : *node.mutable_input()) {
      if (placement_.stored.contains(input)) input = rounded(input);
    }
    editor_.copy(node);
  }

  void add_layer(const Layer& layer, size_t index) {
    if (layer.is_table()) return add_table(layer);
    if (settings_.mode == Mode::static_int8) return add_static(layer, calibration_.means[index]);
    settings_.mode == Mode::dynamic_int8 ? add_dynamic(layer) : add_int4(layer);
  }

  // Only the rows that a run picks are made float.
  void add_table(const Layer& layer) {
    const auto [codes, scales] = round_rows(layer.matrix(), 8);
    const std::string& stem = layer.output;
    const auto pick = [&](const char* part, const Tensor& table) {
      return editor_.apply("Gather", {editor_.constant(layer.weights_name + part, table), layer.input}, stem + part);
    };
    const std::string rows = editor_.apply("Cast", {pick("_codes", codes)}, stem + "_unscaled", {{"to", to_float}});
    const std::string factors = pick("_scales", scales.reshaped({layer.channels(), 1}));
    editor_.add("Mul", {rows, factors}, layer.output).set_name(layer.node->name());
  }

  void add_static(const Layer& layer, const Means& means) {
    const float input_scale = grids_.at(placement_.groups.at(layer.input)).scale;
    Matrix matrix = layer.matrix();
    if (const std::vector<float>* factors = damping_of(layer.input)) {
      for (size_t i = 0; i < matrix.values.size(); ++i) matrix.values[i] /= (*factors)[i % factors->size()];
    }
    const Fact* fact = network_.fact(layer.input);
    const int rank = fact ? fact->rank() : 0;
    const bool has_integer_bias = layer.node->op_type() != "MatMul" || rank == 2;
    std::vector<float> least_scales;
    if (has_integer_bias) {
      for (const float bias : layer.bias) least_scales.push_back(std::abs(bias) / largest_bias_code / input_scale);
    }
    const RowCodes weights = round_rows(matrix, settings_.weight_bits, least_scales);
    const std::vector<float> bias = corrected_bias(layer, matrix, weights, means);
    const std::string input = rounded(layer.input);
    if (!has_integer_bias) {
      const std::string right = dequantized(layer.weights_name, weights.transposed_codes(), weights.scales, 1);
      // Given a vector, ONNX Runtime would merge the Add and the MatMul into a float Gemm.
      const bool as_row = rank > 2;
      proto::Node& product = editor_.add("MatMul", {input, right}, "");
      return finish_product(layer, product, layer.bias.empty() ? layer.bias : bias, as_row);
    }

    const Tensor bias_scales(Element::f32, {matrix.rows});
    const Tensor bias_codes(Element::i32, {matrix.rows});
    for (int64_t row = 0; row < matrix.rows; ++row) {
      bias_scales.set(row, input_scale * weights.scales.get<float>(row));
      bias_codes.set(row, std::rint(bias[row] / bias_scales.get<double>(row)));
    }
    const Tensor codes = layer.is_conv() ? weights.codes.reshaped(layer.weights.extents()) : weights.codes;
    proto::Node& node = editor_.add(layer.is_conv() ? "Conv" : "Gemm",
                                    {input, dequantized(layer.weights_name, codes, weights.scales, 0),
                                     dequantized(layer.output + "_bias", bias_codes, bias_scales, 0)},
                                    layer.output);
    node.set_name(layer.node->name());
    if (layer.is_conv()) {
      *node.mutable_attribute() = layer.node->attribute();
    } else {
      store_attribute(node, "transB", int64_t{1});
    }
  }

  void add_dynamic(const Layer& layer) {
    const RowCodes weights = round_rows(layer.matrix(), settings_.weight_bits);
    auto [found, is_new] = measured_.try_emplace(layer.input);
    auto& [codes, scale, zero] = found->second;
    if (is_new) {
      proto::Node& node = editor_.add("DynamicQuantizeLinear", {layer.input}, editor_.new_name(layer.input + "_codes"));
      codes = node.output(0);
      node.add_output(scale = editor_.new_name(layer.input + "_scale"));
      node.add_output(zero = editor_.new_name(layer.input + "_zero"));
    }
    const auto part = [&](const char* name, const Tensor& tensor) {
      return editor_.constant(layer.weights_name + name, tensor);
    };
    const std::string& stem = layer.output;
    const std::string right = part("_codes", weights.transposed_codes());
    const std::string right_zeros = part("_zeros", zeros(Element::i8, layer.channels()));
    const std::string sums = editor_.apply("MatMulInteger", {codes, right, zero, right_zeros}, stem + "_sums");
    const std::string unscaled = editor_.apply("Cast", {sums}, stem + "_unscaled", {{"to", to_float}});
    const std::string scales = editor_.apply("Mul", {scale, part("_scales", weights.scales)}, stem + "_scales");
    finish_product(layer, editor_.add("Mul", {unscaled, scales}, ""), layer.bias);
  }

  void add_int4(const Layer& layer) {
    constexpr int64_t int8_arithmetic = 4;  // Which ONNX Runtime may then use, and is much faster in.
    const Matrix matrix = layer.matrix();
    const auto [codes, scales, zeros] = round_blocks(matrix, settings_.block_size);
    const std::string& stem = layer.weights_name;
    proto::Node& node =
        editor_.add("MatMulNBits",
                    {layer.input, editor_.constant(stem + "_codes", codes), editor_.constant(stem + "_scales", scales),
                     editor_.constant(stem + "_zeros", zeros)},
                    "");
    node.set_domain("com.microsoft");
    editor_.require_opset(node.domain(), 1);
    const std::pair<const char*, int64_t> attributes[] = {{"K", matrix.depth},
                                                          {"N", matrix.rows},
                                                          {"bits", 4},
                                                          {"block_size", settings_.block_size},
                                                          {"accuracy_level", int8_arithmetic}};
    for (const auto& [name, value] : attributes) store_attribute(node, name, value);
    finish_product(layer, node, layer.bias);
  }

  // Names `product` and its output, and adds the bias unless that is empty.
  void finish_product(const Layer& layer, proto::Node& product, const std::vector<float>& bias, bool as_row = false) {
    product.set_name(layer.node->name());
    product.set_output(0, bias.empty() ? layer.output : editor_.new_name(layer.output + "_product"));
    if (bias.empty()) return;
    const Extents extents = as_row ? Extents{1, layer.channels()} : Extents{layer.channels()};
    const std::string terms = editor_.constant(layer.output + "_bias", Tensor::of(extents, bias));
    editor_.add("Add", {product.output(0), terms}, layer.output);
  }

  std::string dequantized(const std::string& stem, const Tensor& codes, const Tensor& scales, int64_t axis) {
    return editor_.apply("DequantizeLinear",
                         {editor_.constant(stem + "_codes", codes), editor_.constant(stem + "_scales", scales),
                          editor_.constant(stem + "_zeros", zeros(codes.element(), scales.count()))},
                         stem + "_rounded", {{"axis", axis}});
  }

  // The activation, after a QuantizeLinear and a DequantizeLinear.
  std::string rounded(const std::string& name) {
    std::string& result = rounded_[name];
    if (!result.empty()) return result;
    const std::string& group = placement_.groups.at(name);
    const std::string scale = editor_.constant(group + "_scale", Tensor::scalar(Element::f32, grids_.at(group).scale));
    const std::string zero = editor_.constant(group + "_zero", Tensor::scalar(Element::u8, grids_.at(group).zero));
    std::string source = name;
    if (const std::vector<float>* factors = damping_of(name)) {
      const std::string damping = editor_.constant(name + "_damping", Tensor::of({std::ssize(*factors)}, *factors));
      source = editor_.apply("Mul", {name, damping}, name + "_damped");
    }
    const std::string codes = editor_.apply("QuantizeLinear", {source, scale, zero}, name + "_codes");
    return result = editor_.apply("DequantizeLinear", {codes, scale, zero}, name + "_rounded");
  }

  const std::vector<float>* damping_of(const std::string& name) const {
    const auto found = calibration_.dampings.find(name);
    return found == calibration_.dampings.end() ? nullptr : &found->second;
  }

  const Network& network_;
  const Settings& settings_;
  const Calibration& calibration_;
  Editor editor_;
  Placement placement_;
  ByName<Grid> grids_;  // By group.
  ByName<std::string> rounded_;
  ByName<std::array<std::string, 3>> measured_;  // The outputs of each activation's DynamicQuantizeLinear.
};

}  // namespace

Draft rewrite(const Network& network, std::span<const Layer> layers, const Choice& choice, const Settings& settings,
              const Calibration& calibration) {
  Rewriter rewriter(network, settings, calibration);
  if (settings.mode == Mode::static_int8) rewriter.choose_grids(place(network, layers, choice, settings.lean));
  return std::move(rewriter).rewrite(layers, choice);
}

}  // namespace sprat::quantizer
