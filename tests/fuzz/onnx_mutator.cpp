// Changes an ONNX file by its fields, so that it still parses and mostly still makes sense.
#include "ops/core/budget.hpp"
#include "ops/registry.hpp"
#include "serialization/onnx/value.hpp"
#include "serialization/onnx/writing/parts.hpp"
#include "tests/fuzz/choices.hpp"

namespace sprat::fuzz {
namespace {

class Mutator : Choices {
 public:
  using Choices::Choices;

  void change(proto::Model& model) {
    const int64_t part = between(0, 39);
    if (part == 0) return edit(*model.mutable_opset_import(), [&](auto& opset) { opset.set_version(between(0, 30)); });
    if (part == 1 && model.functions_size() > 0) {
      return edit(*model.mutable_functions(), [&](proto::Function& function) {
        edit(*function.mutable_node(), [&](proto::Node& node) { change(node); });
      });
    }
    change(*model.mutable_graph());
  }

  // The other's nodes follow these, and one of them reads an output of these.
  void join(proto::Model& model, proto::Model other) {
    proto::Graph& graph = *model.mutable_graph();
    proto::Graph& added = *other.mutable_graph();
    rename(added, text("{}", between(0, 999)));
    const proto::ValueInfo* output = any(*graph.mutable_output());
    if (proto::Node* node = any(*added.mutable_node()); node && output && node->input_size() > 0) {
      *(chance(0.7) ? node->mutable_input(0) : any(*node->mutable_input())) = output->name();
    }
    if (chance(0.7)) graph.clear_output();
    graph.MergeFrom(added);
    for (const proto::Opset& opset : other.opset_import()) {
      if (!opsets_of(model.opset_import()).contains(opset.domain())) *model.add_opset_import() = opset;
    }
  }

 private:
  static void rename(proto::Graph& graph, const std::string& suffix) {
    const auto extend = [&](std::string& name) { name += name.empty() ? "" : suffix; };
    for (auto& value : *graph.mutable_input()) extend(*value.mutable_name());
    for (auto& value : *graph.mutable_output()) extend(*value.mutable_name());
    for (auto& tensor : *graph.mutable_initializer()) extend(*tensor.mutable_name());
    for (proto::Node& node : *graph.mutable_node()) {
      std::ranges::for_each(*node.mutable_input(), extend);
      std::ranges::for_each(*node.mutable_output(), extend);
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) rename(*attribute.mutable_g(), suffix);
      }
    }
  }

  void change(proto::Graph& graph) {
    for (const auto& input : graph.input()) names_.push_back(input.name());
    for (const auto& tensor : graph.initializer()) names_.push_back(tensor.name());
    for (const auto& node : graph.node()) names_.insert(names_.end(), node.output().begin(), node.output().end());
    proto::Tensor* constant = any(*graph.mutable_initializer());
    proto::ValueInfo* input = any(*graph.mutable_input());
    proto::SparseTensor* sparse = any(*graph.mutable_sparse_initializer());
    const int64_t part = between(0, 19);
    if (part < 5 && constant) return change(*constant, graph);
    if (part < 7 && constant) return toggle_input(*constant, graph);
    if (part < 10 && input) return change(*input->mutable_type());
    if (part < 12 && sparse) return change(*(chance(0.5) ? sparse->mutable_values() : sparse->mutable_indices()));
    if (part == 12) return edit(*graph.mutable_output(), [&](auto& output) { output.set_name(name()); });
    if (part == 13) return edit(*graph.mutable_node(), [&](proto::Node& node) { change(node); });
    if (proto::Node* node = any(*graph.mutable_node())) change(*node);
  }

  // A constant is folded by the reference. As an input's default, it reaches the kernels.
  void toggle_input(const proto::Tensor& constant, proto::Graph& graph) {
    auto& inputs = *graph.mutable_input();
    const auto found = std::ranges::find(inputs, constant.name(), [](const auto& input) { return input.name(); });
    if (found != inputs.end()) {
      inputs.erase(found);
      return;
    }
    Shape shape;
    for (const int64_t size : constant.dims()) shape.push_back(chance(0.8) ? Dim(size) : Dim::symbol());
    inputs.Add()->set_name(constant.name());
    declare_type(*inputs.rbegin(), {static_cast<Element>(constant.data_type()), shape});
  }

  // An input that has it as its default follows it.
  void change(proto::Tensor& constant, proto::Graph& graph) {
    change(constant);
    if (std::ranges::count(graph.input(), constant.name(), [](const auto& input) { return input.name(); }) == 0) return;
    toggle_input(constant, graph);
    toggle_input(constant, graph);
  }

  void change(proto::Type& type) {
    if (type.has_sequence_type()) return change(*type.mutable_sequence_type()->mutable_elem_type());
    if (chance(0.03)) {
      proto::Type item = std::exchange(type, {});
      *(chance(0.5) ? type.mutable_sequence_type() : type.mutable_optional_type())->mutable_elem_type() = item;
      return;
    }
    proto::Type::OfTensor& tensor = *type.mutable_tensor_type();
    if (chance(0.2)) return tensor.set_elem_type(element());
    if (chance(0.05)) return tensor.clear_shape();
    edit(*tensor.mutable_shape()->mutable_dim(), [&](proto::Type::Dimension& dim) {
      const int64_t old = dim.dim_value();
      dim.Clear();
      chance(0.3) ? dim.set_dim_param(one_of({"n", "m"})) : dim.set_dim_value(integer(old));
    });
  }

  void change(proto::Node& node) {
    static const std::vector<std::string_view> operators = registered_names();
    proto::Attribute* attribute = any(*node.mutable_attribute());
    const int64_t part = between(0, 19);
    if (part < 11 && attribute) return change(*attribute);
    if (part < 14) {
      return edit(*node.mutable_attribute(), [&](proto::Attribute& renamed) {
        renamed.set_name(word(renamed.name()));
        if (!renamed.has_type() || chance(0.3)) renamed.set_type(static_cast<proto::Attribute::Type>(between(1, 8)));
      });
    }
    if (part < 17) return edit(*node.mutable_input(), [&](std::string& input) { input = name(); });
    if (part < 19) return edit(*node.mutable_output(), [&](std::string& output) { output += "'"; });
    const std::string_view chosen = *any(operators);
    const size_t dot = chosen.rfind('.');
    node.set_domain(dot == std::string_view::npos ? "" : chosen.substr(0, dot));
    node.set_op_type(chosen.substr(dot + 1));
  }

  void change(proto::Attribute& attribute) {
    // clang-format off
    switch (attribute.type()) {
      case proto::Attribute::FLOAT: return attribute.set_f(static_cast<float>(real(attribute.f())));
      case proto::Attribute::STRING: return attribute.set_s(word(attribute.s()));
      case proto::Attribute::TENSOR: return change(*attribute.mutable_t());
      case proto::Attribute::GRAPH: return change(*attribute.mutable_g());
      case proto::Attribute::FLOATS: return edit(*attribute.mutable_floats(), [&](float& x) { x = real(x); });
      case proto::Attribute::INTS: return edit(*attribute.mutable_ints(), [&](int64_t& x) { x = integer(x); });
      case proto::Attribute::STRINGS: return edit(*attribute.mutable_strings(), [&](std::string& x) { x = word(x); });
      default: return attribute.set_i(integer(attribute.i()));
    }
    // clang-format on
  }

  // Changes its type, its extents or one element, and keeps as many of the old elements as fit.
  void change(proto::Tensor& stored) try {
    const Budget::Scope small(std::make_shared<Budget>(1 << 16), [] { return false; });
    const Tensor old = TensorReader({}, {}).read(stored);
    require(old.element() != Element::string && chance(0.97), "its fields are changed instead");
    Extents extents = old.extents();
    const int64_t part = between(0, 9);
    if (part < 4) edit(extents, [&](int64_t& size) { size = integer(size); });
    const Tensor changed(part == 4 ? static_cast<Element>(element()) : old.element(), extents);
    require(changed.element() != Element::string, "its fields are changed instead");
    const int64_t place = part > 4 ? between(0, std::max<int64_t>(changed.count() - 1, 0)) : -1;
    for (int64_t i = 0; i < changed.count(); ++i) {
      const auto kept = [&]<class T>(T none) { return old.count() > 0 ? old.get<T>(i % old.count()) : none; };
      if (is_float(changed.element())) {
        changed.set(i, i == place ? real(kept(1.0)) : kept(1.0));
      } else {
        changed.set(i, i == place ? integer(kept(int64_t{1})) : kept(int64_t{1}));
      }
    }
    proto::Tensor fresh;
    fresh.set_name(stored.name());
    store_tensor(changed, fresh);
    static_cast<void>(stored.ParseFromString(fresh.SerializeAsString()));  // `fresh` only points into `changed`.
  } catch (const Error&) {
    if (chance(0.2)) return stored.set_data_type(element());
    if (chance(0.5)) return edit(*stored.mutable_dims(), [&](int64_t& size) { size = integer(size); });
    edit(*stored.mutable_string_data(), [&](std::string& item) { item = word(item); });
  }

  int element() { return static_cast<int>(chance(0.5) ? one_of({1, 6, 7, 10, 11}) : between(1, 13) + one_of({0, 15})); }
  std::string name() { return names_.empty() || chance(0.15) ? "" : *any(names_); }

  std::vector<std::string> names_;  // Of the values in scope.
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  proto::Model model;
  if (seed % 16 == 0 || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  Mutator(seed).change(model);
  return give_back(model.SerializeAsString(), data, size, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* out, size_t max_size, unsigned seed) {
  proto::Model model;
  proto::Model other;
  // libFuzzer asks for this as often as for a mutation, which finds more.
  if (seed % 4 != 0 || !model.ParseFromArray(first, static_cast<int>(first_size)) ||
      !other.ParseFromArray(second, static_cast<int>(second_size))) {
    return 0;
  }
  Mutator(seed).join(model, std::move(other));
  return give_back(model.SerializeAsString(), out, 0, max_size);
}

}  // namespace sprat::fuzz
