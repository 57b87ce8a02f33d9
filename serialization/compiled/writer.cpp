// Writes a model as a .sprat file.
#include <unordered_set>

#include "graph/provenance.hpp"
#include "ops/procedures/sequence.hpp"
#include "serialization/compiled/compiled.hpp"
#include "serialization/compiled/encoder.hpp"
#include "serialization/compiled/layout.hpp"

namespace sprat {
namespace compiled {
namespace {

Values constants_read_by(const Graph& graph, std::span<const Node* const> nodes) {
  Values constants;
  std::vector<bool> seen(graph.value_count());
  const auto note = [&](Value value) {
    if (!value || seen[value.id()] || !graph.is_typed(value) || !value.fact().constant) return;
    seen[value.id()] = true;
    constants.push_back(value);
  };
  for (const Node* node : nodes) std::ranges::for_each(node->inputs, note);
  for (const Port& output : graph.outputs()) note(output.value);
  return constants;
}

class GraphWriter {
 public:
  GraphWriter(Encoder& encoder, const Graph& graph) : encoder_(encoder), graph_(graph), numbers_(graph.value_count()) {}

  Offset<schema::Graph> write() {
    const std::vector<const Node*> nodes = graph_.nodes();
    for (const Port& input : graph_.inputs()) define(input.value);
    std::vector<uint32_t> constants;
    for (const Value constant : constants_read_by(graph_, nodes)) {
      define(constant);
      constants.push_back(encoder_.number_of(constant.fact().constant));
    }
    std::vector<Offset<schema::Node>> stored;
    stored.reserve(nodes.size());
    for (const Node* node : nodes) stored.push_back(within(to_string(*node), [&] { return write(*node); }));
    std::vector<int32_t> outputs;
    for (const Port& output : graph_.outputs()) outputs.push_back(number_of(output.value));
    return schema::CreateGraphDirect(encoder_.builder(), graph_.inputs().size(), &constants, &stored, &outputs);
  }

 private:
  struct Action {
    schema::Action kind;
    Offset<schema::Datum> fields;
    std::vector<Offset<schema::Graph>> bodies;
  };

  void define(Value value) { numbers_[value.id()] = count_++; }
  int32_t number_of(Value value) const { return value ? numbers_[value.id()] : -1; }

  Offset<schema::Node> write(const Node& node) {
    const Action action = node.provenance ? action_of(node.provenance->emission)
                                          : std::visit([&](const auto& each) { return action_of(each); }, node.action);
    std::vector<int32_t> inputs;
    for (const Value input : node.inputs) inputs.push_back(number_of(input));
    for (const Value output : node.outputs) define(output);
    const std::vector<schema::Binding> bindings = new_bindings(node);
    return schema::CreateNodeDirect(encoder_.builder(), action.kind, action.fields,
                                    action.bodies.empty() ? nullptr : &action.bodies, &inputs, node.outputs.size(),
                                    encoder_.put(node.origins), bindings.empty() ? nullptr : &bindings);
  }

  // Shape rules make new symbols when the file is read. These tell which of them later nodes mean.
  std::vector<schema::Binding> new_bindings(const Node& node) {
    std::vector<schema::Binding> bindings;
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const Value value = node.outputs[output];
      for (int axis = 0; graph_.is_typed(value) && axis < value.rank(); ++axis) {
        if (!value.shape()[axis].is_symbol()) continue;
        const uint32_t symbol = encoder_.number_of_symbol(value.shape()[axis]);
        if (bound_.insert(symbol).second) bindings.emplace_back(symbol, output, axis);
      }
    }
    return bindings;
  }

  Action action_of(const Op& op) { return {schema::Action::Operator, encoder_.put(op)}; }
  Action action_of(const Call& call) { return {schema::Action::Call, encoder_.put(call)}; }
  Action action_of(const If& node) {
    return {schema::Action::If, 0, {body(*node.then_branch), body(*node.else_branch)}};
  }
  Action action_of(const Deferred& node) { return {schema::Action::Deferred, 0, {body(*node.body)}}; }

  Action action_of(const Loop& loop) {
    return {schema::Action::Loop, encoder_.put(LoopFields{loop.carried, loop.scanned}), {body(*loop.body)}};
  }

  Action action_of(const Emission& emission) {
    if (!emission.is_custom) emit_again(emission);  // What could not be read is not written.
    return {schema::Action::Emission, encoder_.put(emission)};
  }

  Action action_of(const Procedure& procedure) {
    own_procedure(procedure.name);  // Throws unless it can be read.
    return {schema::Action::Procedure, encoder_.put(procedure.name)};
  }

  Offset<schema::Graph> body(const Graph& graph) { return GraphWriter(encoder_, graph).write(); }

  Encoder& encoder_;
  const Graph& graph_;
  std::vector<int32_t> numbers_;  // By id.
  int32_t count_ = 0;
  std::unordered_set<uint32_t> bound_;
};

// The only container that is ever a fallback is an empty optional, which the reader supplies.
Summary without_containers(Summary summary) {
  for (Declaration& input : summary.inputs) {
    if (is_container(input.fallback.element())) input.fallback = {};
  }
  return summary;
}

std::string_view write_index(Encoder& encoder, const ImportedModel& model, const Rewrites& rewrites,
                             const Attachments& attachments) {
  flatbuffers::FlatBufferBuilder& builder = encoder.builder();
  const auto summary = encoder.put(without_containers(model.summary));
  const auto stored_rewrites = encoder.put(rewrites);
  // Smallest first, so that reading biases does not bring in the pages of weights that have a packed copy.
  std::vector<Tensor> constants = numbered_constants(*model.graph);
  std::ranges::stable_sort(constants, {}, &Tensor::byte_size);
  for (const Tensor& constant : constants) encoder.number_of(constant);
  const auto graph = GraphWriter(encoder, *model.graph).write();
  const auto symbols = encoder.put(encoder.symbol_names());
  const auto records = encoder.put(attachments.records);
  std::vector<Offset<schema::Blob>> blobs;
  for (const auto& [key, blob] : attachments.blobs) {
    const size_t offset = encoder.bulk().add(blob.view(), page_bytes);
    blobs.push_back(schema::CreateBlob(builder, builder.CreateString(key), offset, blob.size));
  }
  builder.Finish(schema::CreateIndexDirect(builder, summary, stored_rewrites, graph, &encoder.tensors(), symbols,
                                           records, &blobs));
  return bytes_of(builder.GetBufferSpan());
}

void write(const std::filesystem::path& file, std::string_view index, const Bulk& bulk) {
  verify_index(index);
  Header header{.format = compiled_format, .index_bytes = static_cast<uint32_t>(index.size())};
  std::ranges::copy(magic, header.magic);
  std::vector<std::string_view> pieces = bulk.pieces(header.index_end());
  header.weights_checksum = checksum_of(pieces);
  pieces.insert(pieces.begin(), {bytes_of(std::span(&header, 1)), index});
  for (const std::string_view piece : pieces) header.file_bytes += piece.size();
  header.checksum = checksum_of(header, index);
  write_file(file, pieces, Durability::on_disk);
}

}  // namespace
}  // namespace compiled

std::vector<Tensor> numbered_constants(const Graph& graph) {
  std::vector<Tensor> tensors;
  for (const Value value : compiled::constants_read_by(graph, graph.nodes())) tensors.push_back(value.fact().constant);
  return tensors;
}

void write_compiled(const std::filesystem::path& file, const ImportedModel& model, const Rewrites& rewrites,
                    const Attachments& attachments) {
  within(file.native(), [&] {
    compiled::Encoder encoder;
    const std::string_view index = compiled::write_index(encoder, model, rewrites, attachments);
    compiled::write(file, index, encoder.bulk());
  });
}

}  // namespace sprat
