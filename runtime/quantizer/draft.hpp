// An ONNX model that is being edited. It keeps even the fields that sprat does not read.
#pragma once

#include "serialization/onnx/file.hpp"

namespace sprat::quantizer {

struct Draft {
  // If the file lists its weights as inputs too, its initializers are inputs no more.
  Draft(const std::filesystem::path& file, CustomOperators custom);

  ImportedModel import(const std::vector<std::string>& taps = {}) const;
  // With its weights inside or, if that takes over `most_bytes`, in `file` + ".data".
  void write(const std::filesystem::path& file, size_t most_bytes = max_message_bytes) const;

  std::shared_ptr<OnnxFile> original;
  CustomOperators custom;
  proto::Model model;
  std::vector<Tensor> tensors;  // New constants, into which the model points.
};

// Null if the node has none of this name.
const proto::Attribute* attribute_of(const proto::Node& node, std::string_view name);
bool is_any_of(const proto::Node& node, std::initializer_list<std::string_view> operators);

template <class T, class Predicate>
void erase_if(Repeated<T>& items, const Predicate& is_unwanted) {
  items.erase(std::remove_if(items.begin(), items.end(), is_unwanted), items.end());
}

// The graph, and then all that its nodes hold, at any depth.
std::vector<proto::Graph*> graphs_in(proto::Graph& graph);

}  // namespace sprat::quantizer
