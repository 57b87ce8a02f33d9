// A draft's main graph, with what an import infers of its tensors.
#pragma once

#include "ops/core/hashed.hpp"
#include "runtime/quantizer/draft.hpp"
#include "serialization/onnx/reading/names.hpp"

namespace sprat::quantizer {

template <class T>
using ByName = HashMap<std::string, T>;
using NameSet = HashSet<std::string>;

// Tensors go by their names.
class Network {
 public:
  // Throws if sprat cannot load the model.
  explicit Network(Draft draft);

  const Draft& draft() const { return draft_; }
  // Each after those that it reads.
  const std::vector<const proto::Node*>& nodes() const { return nodes_; }

  // Null if only a run can tell its type or rank.
  const Fact* fact(std::string_view name) const;
  // Whether it is float32, and differs from run to run. One of unknown type is taken to be.
  bool is_activation(std::string_view name) const;
  // No tensor unless it is float32, and follows from constants alone.
  Tensor constant(std::string_view name) const;

  // With those whose subgraphs read it.
  std::span<const proto::Node* const> readers(std::string_view name) const;
  // Null unless one node reads it, once, and it is no output of the model.
  const proto::Node* sole_reader(std::string_view name) const;

 private:
  Draft draft_;
  ImportedModel imported_;
  Scope values_;
  std::vector<const proto::Node*> nodes_;
  ByName<std::vector<const proto::Node*>> readers_;
  NameSet outputs_;
  NameSet constants_;
};

}  // namespace sprat::quantizer
