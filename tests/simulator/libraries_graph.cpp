// Computes the nodes of a cuDNN graph on the CPU.
#include "tests/simulator/libraries_graph.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "backends/cuda/module/cudnn_graph.hpp"

namespace sprat::cuda::module {
namespace {

using Json = nlohmann::json;
using Inputs = std::map<std::string, Dense>;  // By port.

// The frontend saves a float as its bits, in hexadecimal.
float number_or(const Json& value, float otherwise) {
  return value.is_null() ? otherwise
                         : std::bit_cast<float, uint32_t>(std::stoul(value.get<std::string>(), nullptr, 16));
}

Array array_of(const Json& tensor) {
  static const std::map<std::string, Element> elements{
      {"FLOAT", Element::f32}, {"HALF", Element::f16}, {"BFLOAT16", Element::bf16}};
  Array array{.element = elements.at(tensor.at("data_type")), .alignment = tensor.value("alignment", 16)};
  std::ranges::copy(tensor.at("dim").get<Index>(), array.sizes);
  std::ranges::copy(tensor.at("stride").get<Index>(), array.strides);
  return array;
}

// The window of a convolution or of its gradients.
struct Slider {
  explicit Slider(const Json& node)
      : before(node.at("pre_padding")),
        after(node.at("post_padding")),
        step(node.at("stride")),
        gap(node.at("dilation")) {
    fault_unless(node.at("math_mode") == "CROSS_CORRELATION", "cuDNN would flip the filters");
  }

  int64_t extent(int axis, int64_t size, int64_t taps) const {
    return (size + before[axis] + after[axis] - (taps - 1) * gap[axis] - 1) / step[axis] + 1;
  }
  int64_t position(int axis, int64_t at, int64_t tap) const { return at * step[axis] + tap * gap[axis] - before[axis]; }

  std::array<int64_t, 2> before, after, step, gap;
};

Dense convolution(const Json& node, const Inputs& inputs) {
  const Slider window(node);
  // Filters come last, so that the inner loop runs along them.
  const Dense x = permuted(inputs.at("X"), {0, 2, 3, 1});
  const Dense w = permuted(inputs.at("W"), {2, 3, 1, 0});
  const auto extent = [&](int axis) { return window.extent(axis, x.sizes[axis + 1], w.sizes[axis]); };
  const int64_t channels = w.sizes[2];
  const int64_t groups = x.sizes[3] / channels;
  const int64_t filters = w.sizes[3] / groups;

  Dense y({x.sizes[0], extent(0), extent(1), w.sizes[3]});
  for_each_index({y.sizes[0], y.sizes[1], y.sizes[2], groups}, [&](Index at) {
    float* sums = &y[{at[0], at[1], at[2], at[3] * filters}];
    for_each_index({1, 1, w.sizes[0], w.sizes[1]}, [&](Index tap) {
      const int64_t row = window.position(0, at[1], tap[2]);
      const int64_t column = window.position(1, at[2], tap[3]);
      if (row < 0 || row >= x.sizes[1] || column < 0 || column >= x.sizes[2]) return;
      const float* pixel = &x[{at[0], row, column, at[3] * channels}];
      const float* weights = &w[{tap[2], tap[3], 0, at[3] * filters}];
      for (int64_t c = 0; c < channels; ++c) add_multiple(sums, pixel[c], weights + c * w.sizes[3], filters);
    });
  });
  return permuted(y, {0, 3, 1, 2});
}

// The gradient of the filters if the node is given the input, or else that of the input.
Dense gradient(const Json& node, const Inputs& inputs, const Array& output) {
  const Slider window(node);
  const bool of_filters = inputs.contains("X");
  Dense result(std::to_array(output.sizes));
  const Dense& x = of_filters ? inputs.at("X") : result;
  const Dense& w = of_filters ? result : inputs.at("W");
  const Dense& dy = inputs.at("DY");
  const Index forward{x.sizes[0], w.sizes[0], window.extent(0, x.sizes[2], w.sizes[2]),
                      window.extent(1, x.sizes[3], w.sizes[3])};
  fault_unless(dy.sizes == forward, "the operands of cuDNN's gradient do not fit together");
  const int64_t filters = w.sizes[0] / (x.sizes[1] / w.sizes[1]);
  for_each_index(dy.sizes, [&](Index at) {
    for_each_index({1, w.sizes[1], w.sizes[2], w.sizes[3]}, [&](Index tap) {
      tap[0] = at[1];
      const Index pixel{at[0], at[1] / filters * w.sizes[1] + tap[1], window.position(0, at[2], tap[2]),
                        window.position(1, at[3], tap[3])};
      if (pixel[2] < 0 || pixel[2] >= x.sizes[2] || pixel[3] < 0 || pixel[3] >= x.sizes[3]) return;
      result[of_filters ? tap : pixel] += dy[at] * (of_filters ? x[pixel] : w[tap]);
    });
  });
  return result;
}

Dense pointwise(const Json& node, const Inputs& inputs) {
  Dense y = inputs.at("IN_0");
  const std::string mode = node.at("mode");
  if (mode == "ADD") {
    const Dense& other = inputs.at("IN_1");
    for_each_index(y.sizes, [&](Index at) { y[at] += other[at]; });
  } else if (mode == "RELU_FWD") {
    rectify(y, number_or(node.at("relu_lower_clip"), 0), number_or(node.at("relu_upper_clip"), INFINITY));
  } else if (mode == "SWISH_FWD") {
    const double beta = number_or(node.at("swish_beta"), 1);
    for (float& value : y.values) value = value / (1 + std::exp(-beta * value));
  } else {
    fault_unless(mode == "GELU_FWD", "cuDNN's {} is not simulated", mode);
    for (float& value : y.values) value = 0.5 * value * std::erfc(-value / std::sqrt(2.));
  }
  return y;
}

void softmax(std::vector<float>& scores) {
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (float& score : scores) total += score = std::exp(score - largest);
  for (float& score : scores) score /= total;
}

Dense attention(const Json& node, const Inputs& inputs) {
  const Dense& queries = inputs.at("Q");
  const Dense keys = permuted(inputs.at("K"), {0, 1, 3, 2});
  const Dense& values = inputs.at("V");
  const auto mask = inputs.find("Bias");
  const float scale = number_or(node.at("attn_scale_value"), 1);
  const auto [batches, heads, positions, depth] = queries.sizes;
  fault_unless(keys.sizes[0] == batches && values.sizes[0] == batches && keys.sizes[2] == depth &&
                   keys.sizes[3] == values.sizes[2],
               "the operands of cuDNN's attention do not fit together");

  Dense y({batches, heads, positions, values.sizes[3]});
  for_each_index({batches, heads, positions, 1}, [&](Index at) {
    const auto [batch, head, position, zero] = at;
    // Neighbouring heads may share keys and values.
    const int64_t key_head = head / (heads / keys.sizes[1]);
    const int64_t value_head = head / (heads / values.sizes[1]);
    std::vector<float> scores(keys.sizes[3]);
    for (int64_t i = 0; i < depth; ++i) {
      add_multiple(scores.data(), queries[{batch, head, position, i}], &keys[{batch, key_head, i, 0}], scores.size());
    }
    for (float& score : scores) score *= scale;
    if (mask != inputs.end()) add_multiple(scores.data(), 1, &mask->second[at], scores.size());
    softmax(scores);
    for (int64_t key = 0; key < keys.sizes[3]; ++key) {
      add_multiple(&y[at], scores[key], &values[{batch, value_head, key, 0}], y.sizes[3]);
    }
  });
  return y;
}

Dense compute(const Json& node, const Inputs& inputs) {
  const std::string tag = node.at("tag");
  if (tag == "CONV_FPROP") return convolution(node, inputs);
  if (tag == "SDPA") return attention(node, inputs);
  fault_unless(tag == "POINTWISE", "cuDNN's {} is not simulated", tag);
  return pointwise(node, inputs);
}

class Interpreter : public Computation {
 public:
  explicit Interpreter(const Json& graph) : nodes_(graph.at("nodes")) {
    const Json& context = graph.at("context");
    fault_unless(context.at("compute_data_type") == "FLOAT" && context.at("intermediate_data_type") == "FLOAT",
                 "cuDNN would not compute in f32");
    for (const Json& tensor : graph.at("tensors")) {
      if (!tensor.at("is_virtual")) arrays_[tensor.at("uid")] = array_of(tensor);
    }
  }

  void run(const Pointers& pointers, const Call& call) const override {
    const auto addresses = addresses_of(pointers);
    std::map<int64_t, Dense> virtuals;
    for (const Json& node : nodes_) {
      Inputs inputs;
      for (const auto& [port, number] : node.at("inputs").items()) {
        const int64_t uid = number;
        inputs[port] = arrays_.contains(uid) ? load(arrays_.at(uid), addresses.at(uid), call) : virtuals.at(uid);
      }
      const int64_t uid = node.at("outputs").front();
      if (arrays_.contains(uid)) {
        // A gradient's sizes do not follow from its inputs.
        const bool is_gradient = node.at("tag") == "CONV_DGRAD" || node.at("tag") == "CONV_WGRAD";
        const Array& output = arrays_.at(uid);
        store(is_gradient ? gradient(node, inputs, output) : compute(node, inputs), output, addresses.at(uid), call);
      } else {
        virtuals[uid] = compute(node, inputs);
      }
    }
  }

 private:
  Json nodes_;
  std::map<int64_t, Array> arrays_;  // Those in memory, by uid.
};

}  // namespace

std::unique_ptr<Computation> interpret_graph(const std::string& json) {
  return std::make_unique<Interpreter>(Json::parse(json));
}

}  // namespace sprat::cuda::module
