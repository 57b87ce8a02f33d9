// FlexAttention's graphs are inlined between the stages of its lowering.
#include "serialization/onnx/flex_attention.hpp"

namespace sprat {
namespace {

// Null if there is none.
const proto::Graph* take_modifier(StoredAttributes& attributes, std::string_view name) {
  const auto taken = attributes.extract(name);
  if (taken.empty()) return nullptr;
  const proto::Graph& body = taken.mapped()->g();
  require(body.input_size() == 1 && body.output_size() == 1,
          "the attribute '{}' must hold a graph of one input and one output", name);
  return &body;
}

}  // namespace

bool is_flex_attention(const proto::Node& node) {
  return node.op_type() == "FlexAttention" && node.domain() == "ai.onnx.preview";
}

Value import_flex_attention(Graph& graph, Values inputs, StoredAttributes attributes, const FlexImport& importer) {
  const proto::Graph* of_scores = take_modifier(attributes, "score_mod");
  const proto::Graph* of_weights = take_modifier(attributes, "prob_mod");
  if (of_scores == nullptr && of_weights == nullptr) return importer.call_stage(attributes, "whole", inputs);
  const auto modified = [&](const proto::Graph* body, Value x) {
    return body != nullptr ? importer.inline_graph(*body, x).front() : x;
  };
  const Value scores = modified(of_scores, importer.call_stage(attributes, "scores", inputs));
  inputs.push_back(modified(of_weights, graph.call({.name = "Softmax"}, {scores}).front()));
  return importer.call_stage(attributes, "values", inputs);
}

}  // namespace sprat
