// Builds an ONNX model node by node. The importer takes each node as it comes, and so finds mistakes and infers types.
#pragma once

#include "ops/core/hashed.hpp"
#include "serialization/onnx/file.hpp"

namespace sprat {

// Values go by their names, of which an empty one is made up. A call that throws adds nothing to the model.
// Tensors must own their elements.
class OnnxBuilder {
 public:
  struct NewNode {
    Call call;  // Its version is the builder's to choose.
    std::string name;
    std::vector<std::string> inputs;  // Empty for an omitted one.
    std::map<std::string, const OnnxBuilder*> bodies;
    int first_output = 0;  // Those before it get no name.
  };

  // A domain that is not listed has its default version.
  OnnxBuilder(Opsets opsets, CustomOperators custom);
  // For a subgraph of one of `outer`'s nodes.
  explicit OnnxBuilder(std::shared_ptr<OnnxBuilder> outer);

  // Symbols of one name become one symbol.
  Declaration add_input(const std::string& name, const Fact& type);
  Declaration add_constant(const std::string& name, const Tensor& tensor);
  std::vector<Declaration> add_node(const NewNode& node);
  void add_output(const std::string& name, const std::string& value);

  // Whether the values of `other` can be read here.
  bool sees(const OnnxBuilder& other) const { return this == &other || (outer_ && outer_->sees(other)); }

  ImportedModel import(const std::vector<std::string>& taps) const;
  void save(const std::filesystem::path& file) const;

 private:
  struct Shared;

  std::string free_name(const std::string& wanted, std::string_view kind) const;
  Declaration define(const std::string& name, Value value);
  Value value_named(const std::string& name);
  proto::Node spell(const NewNode& node) const;
  Values infer(const proto::Node& node);
  proto::Graph finished_graph() const;
  proto::Model finished_model() const;

  std::shared_ptr<Shared> shared_;
  std::shared_ptr<OnnxBuilder> outer_;
  int depth_ = 0;
  proto::Graph stored_;
  Graph inferred_;                      // It is asked for types, and never run.
  HashMap<std::string, Value> values_;  // With those that were read from outside.
  HashSet<std::string> output_names_;
};

}  // namespace sprat
