// Imports FlexAttention, whose attributes may be graphs that modify its scores and its weights.
#pragma once

#include <absl/functional/function_ref.h>

#include "serialization/onnx/attributes.hpp"

namespace sprat {

bool is_flex_attention(const proto::Node& node);

// How the importer of the enclosing nodes does its part.
struct FlexImport {
  // Adds one stage of the node's operator, with these attributes.
  absl::FunctionRef<Value(const StoredAttributes& attributes, std::string stage, Values inputs)> call_stage;
  // Adds the nodes of a graph of one input, and gives its outputs.
  absl::FunctionRef<Values(const proto::Graph& body, Value input)> inline_graph;
};

Value import_flex_attention(Graph& graph, Values inputs, StoredAttributes attributes, const FlexImport& importer);

}  // namespace sprat
