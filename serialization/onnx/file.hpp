// A parsed ONNX file, and what the steps of an import look up in it.
#pragma once

#include <string_view>
#include <tuple>

#include "ops/core/hashed.hpp"
#include "serialization/model.hpp"
#include "serialization/onnx/tensor.hpp"

namespace sprat {

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

class OnnxFile {
 public:
  explicit OnnxFile(const std::filesystem::path& file) : OnnxFile(file, map_file(file)) {}
  // `bytes` must outlive this, but not the tensors read from it.
  explicit OnnxFile(std::string_view bytes);
  // Of a copy of a message that has no local functions.
  explicit OnnxFile(const proto::Model& model) : tensors_({}, {}) { *model_ = model; }
  // Of a copy of a message that was edited from that of `original`, whose weights it reads in place.
  OnnxFile(const proto::Model& edited, const OnnxFile& original);

  const proto::Model& model() const { return *model_; }
  void add_output(std::string_view name) { model_->mutable_graph()->add_output()->set_name(name); }
  TensorReader& tensors() { return tensors_; }
  // The local function that `node` calls, or null.
  const proto::Function* function_of(const proto::Node& node) const;

 private:
  OnnxFile(const std::filesystem::path& file, const Mapping& mapping);
  void parse(std::string_view bytes);
  void list_functions();

  TensorReader tensors_;  // First, since it keeps mapped the bytes to which the model points.
  google::protobuf::Arena arena_;
  proto::Model* model_ = google::protobuf::Arena::Create<proto::Model>(&arena_);
  // By domain, name and overload.
  HashMap<std::tuple<std::string_view, std::string_view, std::string_view>, const proto::Function*> functions_;
};

// The default domain has two spellings; this is empty for both.
std::string_view domain_named(std::string_view spelling);

Opsets opsets_of(const Repeated<proto::Opset>& imports);

// Whether `node` is this operator of the default domain.
bool is_operator(const proto::Node& node, std::string_view name);

// The node's name, or else that of its first output.
std::string_view label_of(const proto::Node& node);

namespace proto {
std::string to_string(const Node& node);  // "Conv node '/stem/conv'"
}

// Calls `visitor(name, stored)` with each initializer, dense or sparse, and names it in errors.
template <class Visitor>
void for_each_initializer(const proto::Graph& graph, Visitor&& visitor) {
  const auto visit_one = [&](std::string_view name, const auto& stored) {
    within(text("initializer '{}'", name), [&] { visitor(name, stored); });
  };
  for (const proto::Tensor& dense : graph.initializer()) visit_one(dense.name(), dense);
  for (const proto::SparseTensor& sparse : graph.sparse_initializer()) visit_one(sparse.values().name(), sparse);
}

}  // namespace sprat

template <>
struct std::formatter<sprat::proto::Node> : sprat::FormatByToString {};
