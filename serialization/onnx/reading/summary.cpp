// Reads an ONNX file's declarations.
#include "serialization/onnx/reading/summary.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "ops/core/hashed.hpp"
#include "serialization/onnx/reading/census.hpp"

namespace sprat {
namespace {

// From this IR version on, an initializer that is also an input can be overridden.
constexpr int64_t first_ir_with_fallbacks = 4;

// Exporters put such names on sizes that have nothing to do with each other.
bool is_placeholder(std::string_view name) {
  constexpr std::string_view words[] = {"none", "null", "unk", "unknown", "dyn", "dynamic", "any"};
  return std::ranges::none_of(name, absl::ascii_isalpha) || std::ranges::count(words, absl::AsciiStrToLower(name)) > 0;
}

}  // namespace

std::optional<Element> supported_element(int number) try { return element_numbered(number); } catch (const Error&) {
  return std::nullopt;
}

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

Summary summarize(const OnnxFile& file, const CustomOperators& custom) {
  const proto::Model& model = file.model();
  Summary summary{model.producer_name(), model.ir_version(), opsets_of(model.opset_import())};
  if (!model.producer_version().empty()) summary.producer += " " + model.producer_version();
  for (const proto::Entry& entry : model.metadata_props()) summary.metadata[entry.key()] = entry.value();

  HashSet<std::string_view> constants;
  if (model.ir_version() < first_ir_with_fallbacks) {
    for (const proto::Tensor& initializer : model.graph().initializer()) constants.insert(initializer.name());
  }
  Declarer declarer;
  for (const proto::ValueInfo& input : model.graph().input()) {
    if (!constants.contains(input.name())) summary.inputs.push_back(declarer.declare(input));
  }
  for (const proto::ValueInfo& output : model.graph().output()) summary.outputs.push_back(declarer.declare(output));
  take_census(file, custom, summary);
  return summary;
}

const proto::Type* item_type_of(const proto::Type& type) {
  if (type.has_sequence_type()) return &type.sequence_type().elem_type();
  if (type.has_optional_type()) return &type.optional_type().elem_type();
  return type.has_map_type() ? &type.map_type().value_type() : nullptr;
}

void read_fallbacks(OnnxFile& file, std::vector<Declaration>& inputs) {
  HashMap<std::string_view, Declaration*> named;
  for (Declaration& input : inputs) {
    named[input.name] = &input;
    if (input.element == Element::optional) input.fallback = Tensor::container(Element::optional, {});
  }
  for_each_initializer(file.model().graph(), [&](std::string_view name, const auto& stored) {
    if (named.contains(name)) named[name]->fallback = file.tensors().read(stored).detached();
  });
}

}  // namespace sprat
