// Keeps an ONNX message and the graph that types it in step.
#include "serialization/onnx/writing/builder.hpp"

#include "ops/versions.hpp"
#include "serialization/onnx/reading/import.hpp"
#include "serialization/onnx/reading/nodes.hpp"
#include "serialization/onnx/reading/summary.hpp"
#include "serialization/onnx/writing/parts.hpp"

namespace sprat {
namespace {

// From this opset on, all axes and sizes are spelled as the typed calls spell them.
constexpr int64_t oldest_built_opset = 18;
// ONNX Runtime 1.32 lacks some operators of the next, such as RoiAlign.
constexpr int64_t default_built_opset = 21;
// A file whose subgraphs nest deeper does not parse.
constexpr int max_depth = 30;

// That of the ONNX release that brought the opset, since a runtime refuses any that is newer than itself.
int64_t ir_version_for(int64_t opset) {
  constexpr int64_t first_opsets[] = {18, 19, 21, 23, 24, 25, 28};
  constexpr int64_t first_ir_version = 8;
  return first_ir_version + std::ranges::upper_bound(first_opsets, opset) - std::begin(first_opsets) - 1;
}

}  // namespace

// What a graph has in common with its subgraphs.
struct OnnxBuilder::Shared {
  Opsets versions;
  CustomOperators custom;
  Opsets imports;  // The domains in use.
  Declarer declarer;
  HashSet<std::string> names;
  HashSet<std::string> names_read;
  std::vector<Tensor> tensors;  // The messages point into them.

  int64_t version_of(const std::string& domain) const { return versions.contains(domain) ? versions.at(domain) : 1; }
};

OnnxBuilder::OnnxBuilder(Opsets opsets, CustomOperators custom)
    : shared_(std::make_shared<Shared>(std::move(opsets), std::move(custom))) {
  const int64_t standard = shared_->versions.try_emplace("", default_built_opset).first->second;
  if (standard < oldest_built_opset || standard > newest_opset) {
    fail(ErrorCode::unsupported, "a model can be built in opsets {} to {}, not in {}", oldest_built_opset, newest_opset,
         standard);
  }
  for (const auto& [domain, version] : shared_->versions) {
    require(version >= 1, "the version of '{}' is {}, but versions begin at 1", domain, version);
  }
  shared_->imports[""] = standard;
  stored_.set_name("main");
}

OnnxBuilder::OnnxBuilder(std::shared_ptr<OnnxBuilder> outer)
    : shared_(outer->shared_), outer_(std::move(outer)), depth_(outer_->depth_ + 1) {
  if (depth_ > max_depth) fail(ErrorCode::too_large, "bodies nest over {} deep", max_depth);
  stored_.set_name("body");
}

std::string OnnxBuilder::free_name(const std::string& wanted, std::string_view kind) const {
  require(!shared_->names.contains(wanted), "the name '{}' is taken", wanted);
  std::string name = wanted;
  for (size_t number = shared_->names.size(); name.empty() || shared_->names.contains(name); ++number) {
    name = text("/{}_{}", kind, number);
  }
  return name;
}

Declaration OnnxBuilder::define(const std::string& name, Value value) {
  shared_->names.insert(name);
  values_[name] = value;
  if (!inferred_.is_typed(value)) return {name};
  if (is_container(value.element())) return {name, value.element()};
  return {name, value.element(), value.shape()};
}

Value OnnxBuilder::value_named(const std::string& name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  require(outer_ != nullptr, "there is no value '{}'", name);
  const Value outside = outer_->value_named(name);
  const auto fact = outer_->inferred_.is_typed(outside) ? std::optional(outside.fact()) : std::nullopt;
  return values_[name] = fact && fact->constant ? inferred_.constant(fact->constant) : inferred_.add_input(name, fact);
}

Declaration OnnxBuilder::add_input(const std::string& name, const Fact& type) {
  proto::ValueInfo input;
  input.set_name(free_name(name, "input"));
  declare_type(input, type);
  const Value value = inferred_.add_input(input.name(), fact_of(shared_->declarer.declare(input)));
  *stored_.add_input() = input;
  return define(input.name(), value);
}

Declaration OnnxBuilder::add_constant(const std::string& name, const Tensor& tensor) {
  const std::string given = free_name(name, "constant");
  shared_->tensors.push_back(tensor);
  add_initializer(stored_, given, tensor);
  return define(given, inferred_.constant(tensor));
}

proto::Node OnnxBuilder::spell(const NewNode& node) const {
  const Call& call = node.call;
  proto::Node stored;
  stored.set_name(free_name(node.name, call.name));
  stored.set_op_type(call.name);
  if (!call.domain.empty()) stored.set_domain(call.domain);
  stored.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
  while (stored.input_size() > 0 && stored.input().rbegin()->empty()) stored.mutable_input()->RemoveLast();
  for (int i = 0; i < call.output_count; ++i) {
    const std::string name = call.output_count == 1 ? stored.name() : text("{}:{}", stored.name(), i);
    stored.add_output(i < node.first_output ? "" : free_name(name, ""));
  }
  for (const auto& [name, attribute] : call.attributes) store_attribute(stored, name, attribute);
  for (const auto& [name, body] : node.bodies) {
    require(body->outer_.get() == this, "the attribute '{}' must be a body of this builder", name);
    *add_attribute(stored, name, proto::Attribute::GRAPH).mutable_g() = body->finished_graph();
  }
  return stored;
}

Values OnnxBuilder::infer(const proto::Node& node) {
  const int64_t version = shared_->version_of(node.domain());
  // A file is forgiven an operator that its opset lacks, but no such file should be written.
  const int oldest = versions_of(node.domain(), node.op_type()).oldest;
  require(version >= oldest, "{} needs opset {}, but the builder has {}", node.op_type(), oldest, version);
  Scope scope;
  for (const std::string_view name : names_read_by(node)) scope[name] = value_named(std::string(name));
  proto::Model header;
  store_opsets(header, {{node.domain(), version}});
  store_opsets(header, shared_->imports);  // For the nodes of its bodies.
  OnnxFile file(header);
  return import_node(file, shared_->custom, inferred_, std::move(scope), node);
}

std::vector<Declaration> OnnxBuilder::add_node(const NewNode& node) {
  proto::Node stored = spell(node);
  const Values values = infer(stored);
  for (int i = node.first_output; i < stored.output_size(); ++i) {
    require(static_cast<bool>(values[i]), "{}: it has no output {} with these attributes", stored, i);
  }

  for (const auto& [name, attribute] : node.call.attributes) {
    if (const auto* tensor = std::get_if<Tensor>(&attribute)) shared_->tensors.push_back(*tensor);
  }
  shared_->imports.emplace(stored.domain(), shared_->version_of(stored.domain()));
  shared_->names.insert(stored.name());
  shared_->names_read.insert(stored.input().begin(), stored.input().end());
  std::vector<Declaration> outputs;
  for (int i = node.first_output; i < stored.output_size(); ++i) outputs.push_back(define(stored.output(i), values[i]));
  *stored_.add_node() = std::move(stored);
  return outputs;
}

void OnnxBuilder::add_output(const std::string& name, const std::string& value) {
  const bool is_named = !outer_ && (name.empty() || name == value) && output_names_.insert(value).second;
  const std::string given = is_named ? value : add_node({{.name = "Identity"}, name, {value}}).front().name;
  output_names_.insert(given);
  shared_->names_read.insert(given);
  declare(*stored_.add_output(), given, inferred_, value_named(given));
}

// Without the constants that nothing reads, such as those that were made for a node that was refused.
proto::Graph OnnxBuilder::finished_graph() const {
  proto::Graph graph = stored_;
  graph.clear_initializer();
  for (const proto::Tensor& constant : stored_.initializer()) {
    if (shared_->names_read.contains(constant.name())) *graph.add_initializer() = constant;
  }
  return graph;
}

proto::Model OnnxBuilder::finished_model() const {
  require(!outer_, "a body is no model: give it to a node of the builder around it");
  require(stored_.output_size() > 0, "the graph has no outputs");
  proto::Model model;
  model.set_ir_version(ir_version_for(shared_->version_of("")));
  model.set_producer_name("sprat");
  store_opsets(model, shared_->imports);
  *model.mutable_graph() = finished_graph();
  return model;
}

ImportedModel OnnxBuilder::import(const std::vector<std::string>& taps) const {
  return import_onnx(OnnxFile(finished_model()), taps, shared_->custom);
}

void OnnxBuilder::save(const std::filesystem::path& file) const {
  for (const proto::ValueInfo& output : stored_.output()) {
    if (output.has_type()) continue;
    fail(ErrorCode::unsupported, "output '{}' cannot be saved: it is not a tensor whose type and rank are known",
         output.name());
  }
  write_model(file, finished_model());
}

}  // namespace sprat
