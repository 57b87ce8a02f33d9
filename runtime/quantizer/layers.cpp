#include "runtime/quantizer/layers.hpp"

#include <cmath>

#include "ops/pointwise/cast.hpp"

namespace sprat::quantizer {
namespace {

// A smaller table, or one of shorter rows, would save next to nothing.
constexpr int64_t least_table_count = int64_t{1} << 16;
constexpr int64_t least_table_depth = 32;

using PerChannel = std::optional<std::vector<float>>;

float real_of(const proto::Node& node, std::string_view name, float fallback) {
  const proto::Attribute* attribute = attribute_of(node, name);
  return attribute ? attribute->f() : fallback;
}

bool is_set(const proto::Node& node, std::string_view name) {
  const proto::Attribute* attribute = attribute_of(node, name);
  return attribute && attribute->i() != 0;
}

class Finder {
 public:
  Finder(const Network& network, const proto::Node& node) : network_(network), layer_{.node = &node} {}

  std::optional<Layer> table() && {
    const proto::Node& node = *layer_.node;
    if (is_set(node, "axis") || !read_weights(0, false) || layer_.weights.rank() != 2) return std::nullopt;
    if (layer_.weights.count() < least_table_count || layer_.weights.extents()[1] < least_table_depth) return {};
    return std::move(layer_);
  }

  std::optional<Layer> product() && {
    const proto::Node& node = *layer_.node;
    const bool is_conv = layer_.is_conv();
    if (is_set(node, "transA") || !network_.is_activation(node.input(0))) return std::nullopt;
    if (!read_weights(1, !is_conv && !is_set(node, "transB")) || (!is_conv && layer_.weights.rank() != 2)) return {};
    const Fact* output = network_.fact(layer_.output);
    rank_ = is_conv ? layer_.weights.rank() : node.op_type() == "Gemm" ? 2 : output ? output->rank() : 1;
    channel_axis_ = is_conv ? 1 : rank_ - 1;

    scale(uniform(real_of(node, "alpha", 1)));
    if (node.input_size() > 2 && !node.input(2).empty()) {
      const PerChannel bias = is_conv ? listed(node.input(2)) : broadcast(node.input(2));
      if (!bias) return std::nullopt;
      shift(*bias, real_of(node, "beta", 1));
    }
    for (const proto::Node* next; (next = network_.sole_reader(layer_.output)) != nullptr && fold(*next);) {
      layer_.folded.push_back(next);
      layer_.output = next->output(0);
    }
    return std::move(layer_);
  }

 private:
  bool read_weights(int position, bool has_channels_last) {
    layer_.weights_name = layer_.node->input(position);
    layer_.weights = network_.constant(layer_.weights_name);
    if (layer_.weights.count() <= 0 || layer_.weights.rank() < 2) return false;
    layer_.input = layer_.node->input(1 - position);
    layer_.output = layer_.node->output(0);
    layer_.has_channels_last = has_channels_last;
    layer_.factors.assign(layer_.weights.extents()[has_channels_last ? 1 : 0], 1);
    return true;
  }

  bool fold(const proto::Node& node) {
    if (is_operator(node, "BatchNormalization")) return fold_normalization(node);
    if (is_operator(node, "Identity")) return true;
    if (!is_any_of(node, {"Add", "Mul"})) return false;
    const PerChannel operand = broadcast(node.input(node.input(0) == layer_.output ? 1 : 0));
    if (operand) node.op_type() == "Add" ? shift(*operand, 1) : scale(*operand);
    return operand.has_value();
  }

  bool fold_normalization(const proto::Node& node) {
    if (channel_axis_ != 1 || node.output_size() > 1 || is_set(node, "training_mode")) return false;
    PerChannel gain = listed(node.input(1));
    const PerChannel offset = listed(node.input(2));
    const PerChannel mean = listed(node.input(3));
    const PerChannel variance = listed(node.input(4));
    if (!gain || !offset || !mean || !variance) return false;
    for (size_t c = 0; c < gain->size(); ++c) (*gain)[c] /= std::sqrt((*variance)[c] + real_of(node, "epsilon", 1e-5F));
    shift(*mean, -1);
    scale(*gain);
    shift(*offset, 1);
    return true;
  }

  void scale(const std::vector<float>& factors) {
    std::ranges::transform(layer_.factors, factors, layer_.factors.begin(), std::multiplies());
    std::ranges::transform(layer_.bias, factors, layer_.bias.begin(), std::multiplies());
  }

  void shift(const std::vector<float>& terms, float factor) {
    layer_.bias.resize(terms.size());
    for (size_t c = 0; c < terms.size(); ++c) layer_.bias[c] += factor * terms[c];
  }

  std::vector<float> uniform(float value) const { return std::vector(layer_.factors.size(), value); }

  // Of a constant with one finite value, or one for each channel.
  PerChannel listed(const std::string& name) const {
    const Tensor tensor = network_.constant(name);
    if (tensor.count() != 1 && tensor.count() != layer_.channels()) return std::nullopt;
    std::vector<float> values = uniform(0);
    for (int64_t c = 0; c < layer_.channels(); ++c) values[c] = tensor.get<float>(c % tensor.count());
    return std::ranges::all_of(values, [](float x) { return std::isfinite(x); }) ? PerChannel(values) : std::nullopt;
  }

  // The same, if broadcasting lays it along the output's channels.
  PerChannel broadcast(const std::string& name) const {
    const Fact* fact = network_.fact(name);
    if (!fact || fact->rank() > rank_) return std::nullopt;
    for (int axis = 0; axis < fact->rank(); ++axis) {
      if (axis + rank_ - fact->rank() != channel_axis_ && fact->shape[axis] != Dim(1)) return std::nullopt;
    }
    return listed(name);
  }

  const Network& network_;
  Layer layer_;
  int rank_ = 0;  // Of the output, at least.
  int channel_axis_ = 0;
};

}  // namespace

Matrix Layer::matrix() const {
  Matrix matrix{channels(), weights.count() / channels(), std::vector<float>(weights.count())};
  std::vector<float> line(has_channels_last ? matrix.rows : matrix.depth);
  for (int64_t i = 0; i < weights.count() / std::ssize(line); ++i) {
    read_numbers(weights, i * std::ssize(line), std::span(line));
    for (int64_t j = 0; j < std::ssize(line); ++j) {
      const auto [row, column] = has_channels_last ? std::pair(j, i) : std::pair(i, j);
      matrix.values[row * matrix.depth + column] = line[j] * factors[row];
    }
  }
  weights.evict();
  require(std::ranges::all_of(matrix.values, [](float x) { return std::isfinite(x); }),
          "{}: its weights are not all finite, so cannot be quantized", *node);
  return matrix;
}

std::vector<Layer> find_layers(const Network& network, Mode mode) {
  std::vector<Layer> layers;
  for (const proto::Node* node : network.nodes()) {
    std::optional<Layer> layer;
    if (node->output_size() == 0 || node->output(0).empty()) continue;
    if (is_operator(*node, "Gather")) layer = Finder(network, *node).table();
    if (is_any_of(*node, {"MatMul", "Gemm"}) || (is_operator(*node, "Conv") && mode == Mode::static_int8)) {
      layer = Finder(network, *node).product();
    }
    if (layer) layers.push_back(std::move(*layer));
  }
  return layers;
}

}  // namespace sprat::quantizer
