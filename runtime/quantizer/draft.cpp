#include "runtime/quantizer/draft.hpp"

#include "ops/core/hashed.hpp"
#include "serialization/onnx/reading/import.hpp"
#include "serialization/onnx/value.hpp"
#include "serialization/onnx/writing/parts.hpp"

namespace sprat::quantizer {
namespace {

constexpr int64_t first_ir_with_fallbacks = 4;
constexpr int64_t least_written_ir = 7;  // That of opset 13.

// Old files had to list every initializer as an input, and some exporters still do: their weights give them away.
void unlist_initializers(proto::Model& model) {
  proto::Graph& graph = *model.mutable_graph();
  HashSet<std::string_view> initializers;
  for (const proto::Tensor& stored : graph.initializer()) initializers.insert(stored.name());
  HashSet<std::string_view> listed;
  for (const proto::ValueInfo& input : graph.input()) {
    if (initializers.contains(input.name())) listed.insert(input.name());
  }
  const auto has_listed_weights = [&](const proto::Node& node) {
    return is_any_of(node, {"Conv", "MatMul", "Gemm"}) && node.input_size() > 1 && listed.contains(node.input(1));
  };
  if (model.ir_version() < first_ir_with_fallbacks || std::ranges::any_of(graph.node(), has_listed_weights)) {
    erase_if(*graph.mutable_input(),
             [&](const proto::ValueInfo& input) { return initializers.contains(input.name()); });
  }
  model.set_ir_version(std::max(model.ir_version(), least_written_ir));
}

void list_tensors(proto::Graph& graph, std::vector<proto::Tensor*>& tensors);

void list_tensors(Repeated<proto::Node>& nodes, std::vector<proto::Tensor*>& tensors) {
  for (proto::Node& node : nodes) {
    for (proto::Attribute& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) tensors.push_back(attribute.mutable_t());
      if (attribute.has_g()) list_tensors(*attribute.mutable_g(), tensors);
    }
  }
}

void list_tensors(proto::Graph& graph, std::vector<proto::Tensor*>& tensors) {
  for (proto::Tensor& initializer : *graph.mutable_initializer()) tensors.push_back(&initializer);
  for (proto::SparseTensor& sparse : *graph.mutable_sparse_initializer()) {
    tensors.insert(tensors.end(), {sparse.mutable_values(), sparse.mutable_indices()});
  }
  list_tensors(*graph.mutable_node(), tensors);
}

PendingFile move_outside(const std::vector<proto::Tensor*>& tensors, const std::filesystem::path& file) {
  constexpr size_t page = 4096;  // A tensor that starts at one can be mapped.
  static constexpr std::array<char, page> zeros{};
  absl::Cord bytes;
  for (proto::Tensor* stored : tensors) {
    if (stored->raw_data().size() < page) continue;
    bytes.Append(std::string_view(zeros.data(), -bytes.size() % page));
    const std::pair<const char*, std::string> entries[] = {{"location", file.filename()},
                                                           {"offset", std::to_string(bytes.size())},
                                                           {"length", std::to_string(stored->raw_data().size())}};
    for (const auto& [key, value] : entries) {
      proto::Entry& entry = *stored->add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    stored->set_data_location(proto::Tensor::EXTERNAL);
    bytes.Append(stored->raw_data());
    stored->clear_raw_data();
  }
  const std::vector<std::string_view> pieces(bytes.chunk_begin(), bytes.chunk_end());
  return within(file.native(), [&] { return PendingFile(file, pieces); });
}

}  // namespace

Draft::Draft(const std::filesystem::path& file, CustomOperators custom)
    : original(std::make_shared<OnnxFile>(file)), custom(std::move(custom)), model(original->model()) {
  unlist_initializers(model);
}

ImportedModel Draft::import(const std::vector<std::string>& taps) const {
  return import_onnx(OnnxFile(model, *original), taps, custom);
}

void Draft::write(const std::filesystem::path& file, size_t most_bytes) const {
  proto::Model whole = model;
  std::vector<proto::Tensor*> all;
  list_tensors(*whole.mutable_graph(), all);
  for (proto::Function& function : *whole.mutable_functions()) list_tensors(*function.mutable_node(), all);
  TensorReader reader = original->tensors();  // It keeps alive what it reads.
  for (proto::Tensor* stored : all) {
    if (stored->data_location() != proto::Tensor::EXTERNAL) continue;
    store_tensor(reader.read(*stored), *stored);
    stored->clear_data_location();
    stored->clear_external_data();
  }
  if (whole.ByteSizeLong() <= most_bytes) return write_model(file, whole);
  const std::string data = file.native() + ".data";
  PendingFile weights = move_outside(all, data);  // An older model keeps its own until both files are written.
  write_model(file, whole);
  within(data, [&] { std::move(weights).publish(); });
}

const proto::Attribute* attribute_of(const proto::Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &proto::Attribute::name);
  return found == node.attribute().end() ? nullptr : &*found;
}

bool is_any_of(const proto::Node& node, std::initializer_list<std::string_view> operators) {
  return std::ranges::any_of(operators, [&](std::string_view name) { return is_operator(node, name); });
}

std::vector<proto::Graph*> graphs_in(proto::Graph& graph) {
  std::vector graphs{&graph};
  for (size_t next = 0; next < graphs.size(); ++next) {
    for (proto::Node& node : *graphs[next]->mutable_node()) {
      for (proto::Attribute& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) graphs.push_back(attribute.mutable_g());
      }
    }
  }
  return graphs;
}

}  // namespace sprat::quantizer
