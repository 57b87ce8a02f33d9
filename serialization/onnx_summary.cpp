// Reads an ONNX file's declarations, and counts its operators and weights.
#include "serialization/onnx_summary.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include <algorithm>

namespace sprat {
namespace {

// A few local functions that each call the next twice would expand to billions of nodes.
constexpr int64_t max_inlined_nodes = 1'000'000;
constexpr int max_nesting = 100;

// From this IR version on, an initializer that is also an input can be overridden.
constexpr int64_t first_ir_with_fallbacks = 4;

std::optional<Element> supported_element(int number) try { return element_numbered(number); } catch (const Error&) {
  return std::nullopt;
}

// Exporters put such names on sizes that have nothing to do with each other.
bool is_placeholder(std::string_view name) {
  constexpr std::string_view words[] = {"none", "null", "unk", "unknown", "dyn", "dynamic", "any"};
  return std::ranges::none_of(name, absl::ascii_isalpha) || std::ranges::count(words, absl::AsciiStrToLower(name)) > 0;
}

// Walks the nodes that an import would meet: those of subgraphs, and of local functions each time they are called.
class Census {
 public:
  explicit Census(const OnnxFile& file) : file_(file) { count(file.model().graph(), 0); }

  void report(const CustomOperators& custom, Summary& summary) const {
    for (const auto& [key, uses] : operators_) {
      const auto [domain, name] = key;
      const std::string full_name = domain.empty() ? std::string(name) : text("{}.{}", domain, name);
      summary.operator_counts[full_name] += uses;
      if (is_built_in(domain, name) || custom.contains({std::string(domain), std::string(name)})) continue;
      summary.unsupported_operators.push_back(full_name);
    }
    std::ranges::sort(summary.unsupported_operators);
    summary.weight_count = convert<int64_t>(weight_count_);
    summary.weight_bytes = convert<int64_t>(weight_bytes_);
  }

 private:
  void count(const proto::Graph& graph, int depth) {
    for (const proto::Tensor& weight : graph.initializer()) count(weight);
    for (const proto::SparseTensor& weight : graph.sparse_initializer()) count(weight.values());
    for (const proto::Node& node : graph.node()) count(node, depth);
  }

  void count(const proto::Node& node, int depth) {
    if (depth > max_nesting) {
      fail(ErrorCode::too_large, "{}: functions and subgraphs nest over {} deep; does a function call itself?", node,
           max_nesting);
    }
    if (open_calls_ > 0 && ++inlined_nodes_ > max_inlined_nodes) {
      fail(ErrorCode::too_large, "the local functions expand to over {} nodes", max_inlined_nodes);
    }
    for (const proto::Attribute& attribute : node.attribute()) {
      if (attribute.has_g()) count(attribute.g(), depth + 1);
      if (attribute.has_t() && is_operator(node, "Constant")) count(attribute.t());
    }
    if (const proto::Function* function = file_.function_of(node)) {
      ++open_calls_;
      for (const proto::Node& inner : function->node()) count(inner, depth + 1);
      --open_calls_;
    } else {
      ++operators_[{domain_named(node.domain()), node.op_type()}];
    }
  }

  void count(const proto::Tensor& weight) {
    double elements = 1;
    for (const int64_t size : weight.dims()) elements *= static_cast<double>(std::max<int64_t>(size, 0));
    const std::optional<Element> element = supported_element(weight.data_type());
    weight_count_ += elements;
    const bool has_size = element && element != Element::string;
    weight_bytes_ += has_size ? elements * bits_of(*element) / 8 : static_cast<double>(weight.ByteSizeLong());
  }

  const OnnxFile& file_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, int64_t> operators_;  // By domain and name.
  int open_calls_ = 0;
  int64_t inlined_nodes_ = 0;
  // Not integers, since a damaged file's sizes would overflow them.
  double weight_count_ = 0;
  double weight_bytes_ = 0;
};

}  // namespace

bool is_built_in(std::string_view domain, std::string_view name) {
  return (domain.empty() && std::ranges::count(structural_operators, name) > 0) || is_registered(domain, name);
}

Declaration Declarer::declare(const proto::ValueInfo& value) {
  Declaration declaration = declare(value.type());
  declaration.name = value.name();
  return declaration;
}

Declaration Declarer::declare(const proto::Type& type) {
  if (const proto::Type* item = item_type_of(type)) {
    Declaration container{.element = Element::sequence, .item = std::make_shared<Declaration>(declare(*item))};
    if (type.has_optional_type()) {
      container.element = Element::optional;
    } else if (type.has_map_type()) {
      container.element = Element::map;
      container.key = supported_element(type.map_type().key_type());
    }
    return container;
  }
  const proto::Type::OfTensor& tensor = type.tensor_type();
  Declaration declaration{.element = supported_element(tensor.elem_type())};
  if (!tensor.has_shape()) return declaration;
  declaration.shape.emplace();
  for (const proto::Type::Dimension& dim : tensor.shape().dim()) declaration.shape->push_back(size_of(dim));
  return declaration;
}

Dim Declarer::size_of(const proto::Type::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  const std::string& name = dim.dim_param();
  if (is_placeholder(name)) return Dim::symbol();
  return symbols_.try_emplace(name, Dim::symbol(name)).first->second;
}

std::optional<Fact> fact_of(const Declaration& input) {
  if (input.item) return Fact{*input.element, {}};
  if (!input.element || !input.shape) return std::nullopt;
  return Fact{*input.element, *input.shape};
}

Summary summarize(const OnnxFile& file, const CustomOperators& custom) {
  const proto::Model& model = file.model();
  Summary summary{model.producer_name(), model.ir_version(), opsets_of(model.opset_import())};
  if (!model.producer_version().empty()) summary.producer += " " + model.producer_version();
  for (const proto::Entry& entry : model.metadata_props()) summary.metadata[entry.key()] = entry.value();

  absl::flat_hash_set<std::string_view> constants;
  if (model.ir_version() < first_ir_with_fallbacks) {
    for (const proto::Tensor& initializer : model.graph().initializer()) constants.insert(initializer.name());
  }
  Declarer declarer;
  for (const proto::ValueInfo& input : model.graph().input()) {
    if (!constants.contains(input.name())) summary.inputs.push_back(declarer.declare(input));
  }
  for (const proto::ValueInfo& output : model.graph().output()) summary.outputs.push_back(declarer.declare(output));
  Census(file).report(custom, summary);
  return summary;
}

const proto::Type* item_type_of(const proto::Type& type) {
  if (type.has_sequence_type()) return &type.sequence_type().elem_type();
  if (type.has_optional_type()) return &type.optional_type().elem_type();
  return type.has_map_type() ? &type.map_type().value_type() : nullptr;
}

void read_fallbacks(OnnxFile& file, std::vector<Declaration>& inputs) {
  absl::flat_hash_map<std::string_view, Declaration*> named;
  for (Declaration& input : inputs) {
    named[input.name] = &input;
    if (input.element == Element::optional) input.fallback = Tensor::container(Element::optional, {});
  }
  for_each_initializer(file.model().graph(), [&](std::string_view name, const auto& stored) {
    if (named.contains(name)) named[name]->fallback = file.tensors().read(stored).detached();
  });
}

}  // namespace sprat
