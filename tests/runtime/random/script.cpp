#include "tests/runtime/random/script.hpp"

#include <absl/functional/overload.h>
#include <absl/strings/str_join.h>

#include <ranges>

#include "serialization/onnx/writing/parts.hpp"

namespace sprat::test {
namespace {

std::string name_of(int id) { return id == omitted ? "" : text("v{}", id); }

// Adds all that is read to `needed`.
void keep_needed(Body& body, std::set<int>& needed) {
  needed.insert(body.outputs.begin(), body.outputs.end());
  for (Statement& statement : std::views::reverse(body.statements)) {
    if (std::ranges::none_of(statement.outputs, [&](int id) { return needed.contains(id); })) {
      statement.outputs.clear();
      continue;
    }
    needed.insert(statement.inputs.begin(), statement.inputs.end());
    for (Body& inner : statement.bodies) keep_needed(inner, needed);
  }
  std::erase_if(body.statements, [](const Statement& statement) { return statement.outputs.empty(); });
}

void declare(proto::ValueInfo& stored, const Script& script, int id, std::string name) {
  const Tensor& tensor = script.values[0][id];
  stored.set_name(std::move(name));
  proto::Type::OfTensor& type = *stored.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(tensor.element()));
  const auto names = script.size_names.find(id);
  if (names == script.size_names.end() || !names->second) return;
  proto::Type::Shape& shape = *type.mutable_shape();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::string& size = (*names->second)[axis];
    size.empty() ? shape.add_dim()->set_dim_value(tensor.extents()[axis]) : shape.add_dim()->set_dim_param(size);
  }
}

void store(proto::Graph& graph, const Script& script, const Body& body, int& identities) {
  graph.set_name("random");
  for (const int id : body.inputs) declare(*graph.add_input(), script, id, name_of(id));
  // ONNX Runtime must be told that a Loop's counter and condition are scalars.
  for (int i = 0; &body != &script.main && i < std::min(2, graph.input_size()); ++i) {
    graph.mutable_input(i)->mutable_type()->mutable_tensor_type()->mutable_shape();
  }
  for (const auto& [call, inputs, outputs, bodies] : body.statements) {
    proto::Node& node = *graph.add_node();
    node.set_op_type(call.name);
    for (const int id : inputs) node.add_input(name_of(id));
    for (const int id : outputs) node.add_output(name_of(id));
    for (const auto& [name, attribute] : call.attributes) store_attribute(node, name, attribute);
    for (size_t i = 0; i < bodies.size(); ++i) {
      const char* name = bodies.size() == 1 ? "body" : i == 0 ? "then_branch" : "else_branch";
      store(*add_attribute(node, name, proto::Attribute::GRAPH).mutable_g(), script, bodies[i], identities);
    }
  }
  // So that any value can be an output, even twice.
  for (const int id : body.outputs) {
    proto::Node& node = *graph.add_node();
    node.set_op_type("Identity");
    node.add_input(name_of(id));
    node.add_output(text("output{}", identities++));
    declare(*graph.add_output(), script, id, node.output(0));
  }
}

std::string describe(const Tensor& tensor) {
  constexpr int64_t most_shown = 8;
  std::vector<double> numbers(tensor.count() <= most_shown ? tensor.count() : 0);
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = tensor.get<double>(i);
  return numbers.empty() ? to_string(tensor) : text("{}({})", tensor, absl::StrJoin(numbers, " "));
}

std::string describe(const Attribute& attribute) {
  return std::visit(absl::Overload{[](const Tensor& tensor) { return describe(tensor); },
                                   []<class T>(const std::vector<T>& items) { return absl::StrJoin(items, ","); },
                                   [](const auto& item) { return text("{}", item); }},
                    attribute);
}

std::string listing(const Script& script, const Body& body, const std::string& indent) {
  const auto read = [&](const Ids& ids) {
    return absl::StrJoin(ids, ", ", [&](std::string* line, int id) {
      *line += script.constants.contains(id) ? describe(script.values[0][id]) : name_of(id);
    });
  };
  const auto held = [&](int id) {
    const auto add = [&](std::string* line, const std::vector<Tensor>& run) { *line += describe(run[id]); };
    return absl::StrJoin(script.values, " | ", add);
  };
  std::string lines;
  for (const int id : body.inputs) {
    const auto names = script.size_names.find(id);
    const bool has_shape = names != script.size_names.end() && names->second;
    const std::string shape = has_shape ? text("[{}]", absl::StrJoin(*names->second, ",")) : "";
    lines += text("{}input {}{}: {}\n", indent, name_of(id), shape, held(id));
  }
  for (const auto& [call, inputs, outputs, bodies] : body.statements) {
    lines += text("{}{} = {}({})", indent, read(outputs), call.name, read(inputs));
    for (const auto& [name, attribute] : call.attributes) lines += text(" {}={}", name, describe(attribute));
    lines += text(": {}\n", held(outputs[0]));
    for (const Body& inner : bodies) lines += listing(script, inner, indent + "  ");
  }
  return lines + text("{}output {}\n", indent, read(body.outputs));
}

}  // namespace

int Script::add_value() {
  for (std::vector<Tensor>& run : values) run.emplace_back();
  return static_cast<int>(values[0].size()) - 1;
}

std::vector<Tensor> Script::tensors(const Ids& ids, int run) const {
  std::vector<Tensor> found(ids.size());
  std::ranges::transform(ids, found.begin(), [&](int id) { return values[run][id]; });
  return found;
}

void Script::make_input(int id) {
  main.inputs.push_back(id);
  SizeNames& names = size_names[id];
  const int rank = values[0][id].rank();
  if (std::ranges::any_of(values, [&](const auto& run) { return run[id].rank() != rank; })) return;
  names.emplace(rank);
  for (int axis = 0; axis < rank; ++axis) {
    ByRun<int64_t> sizes{};
    std::ranges::transform(values, sizes.begin(), [&](const auto& run) { return run[id].extents()[axis]; });
    if (std::ranges::count(sizes, sizes[0]) < run_count) (*names)[axis] = "n" + absl::StrJoin(sizes, "_");
  }
}

void Script::remove_unused() {
  std::set<int> needed;
  keep_needed(main, needed);
  const auto is_unused = [&](int id) { return !needed.contains(id); };
  std::erase_if(main.inputs, is_unused);
  std::erase_if(constants, is_unused);
}

std::string to_onnx(const Script& script) {
  constexpr int ir_version = 10;
  proto::Model model;
  model.set_ir_version(ir_version);
  store_opsets(model, {{"", script_opset}});
  for (const int id : script.constants) add_initializer(*model.mutable_graph(), name_of(id), script.values[0][id]);
  int identities = 0;
  store(*model.mutable_graph(), script, script.main, identities);
  return model.SerializeAsString();
}

std::string to_string(const Script& script) { return listing(script, script.main, ""); }

}  // namespace sprat::test
