// Makes a new draft from an old one, node by node.
#pragma once

#include "runtime/quantizer/network.hpp"

namespace sprat::quantizer {

class Editor {
 public:
  // The new main graph starts with the old one's initializers, and no nodes.
  explicit Editor(Draft old);

  // One that no tensor or node has, in any graph.
  std::string new_name(const std::string& stem);
  // Equal tensors of one stem are stored once.
  std::string constant(const std::string& stem, const Tensor& tensor);

  proto::Node& copy(const proto::Node& node) { return *draft_.model.mutable_graph()->add_node() = node; }
  proto::Node& add(std::string_view operation, const std::vector<std::string>& inputs, const std::string& output);
  // Adds a node, and returns the name of its output, which begins with `stem`.
  std::string apply(std::string_view operation, const std::vector<std::string>& inputs, const std::string& stem,
                    const std::map<std::string, Attribute>& attributes = {});

  // Imports at least this version of the domain.
  void require_opset(const std::string& domain, int64_t version);

  // Without what nothing reads.
  Draft finish() &&;

 private:
  Draft draft_;
  NameSet names_;
  ByName<std::vector<std::pair<Tensor, std::string>>> constants_;  // By stem.
};

}  // namespace sprat::quantizer
