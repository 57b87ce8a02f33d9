#include "runtime/quantizer/opset.hpp"

#include "runtime/quantizer/editor.hpp"
#include "serialization/onnx/writing/parts.hpp"

namespace sprat::quantizer {
namespace {

constexpr int64_t wanted_opset = 13;

// From this opset on, these attributes are the operator's next inputs.
struct Migration {
  std::string_view operation;
  int opset;
  std::vector<std::string_view> attributes;
};

const Migration migrations[] = {
    {"Upsample", 9, {"scales"}},
    {"Slice", 10, {"starts", "ends", "axes"}},
    {"TopK", 10, {"k"}},
    {"Clip", 11, {"min", "max"}},
    {"Pad", 11, {"pads", "value"}},
    {"Dropout", 12, {"ratio"}},
    {"ReduceSum", 13, {"axes"}},
    {"Split", 13, {"split"}},
    {"Squeeze", 13, {"axes"}},
    {"Unsqueeze", 13, {"axes"}},
};

std::optional<proto::Attribute> take(proto::Node& node, std::string_view name) {
  const proto::Attribute* found = attribute_of(node, name);
  if (!found) return std::nullopt;
  proto::Attribute taken = *found;
  erase_if(*node.mutable_attribute(), [&](const proto::Attribute& each) { return each.name() == name; });
  return taken;
}

[[noreturn]] void refuse(std::string_view what, int64_t opset) {
  fail(ErrorCode::unsupported, "{} of opset {} cannot be brought to opset {}, which quantizing needs; export it anew",
       what, opset, wanted_opset);
}

class Raiser {
 public:
  Raiser(const Network& network, int64_t opset) : network_(network), opset_(opset), editor_(network.draft()) {}

  Draft raise() && {
    for (const proto::Node* node : network_.nodes()) {
      for (const proto::Node& each : raised(*node, true)) editor_.copy(each);
    }
    editor_.require_opset("", wanted_opset);
    return std::move(editor_).finish();
  }

 private:
  std::vector<proto::Node> raised(proto::Node node, bool is_in_main_graph) {
    for (proto::Attribute& attribute : *node.mutable_attribute()) {
      if (!attribute.has_g()) continue;
      Repeated<proto::Node>& body = *attribute.mutable_g()->mutable_node();
      for (const proto::Node& old : std::exchange(body, {})) {
        for (proto::Node& each : raised(old, false)) body.Add(std::move(each));
      }
    }
    if (!domain_named(node.domain()).empty()) return {node};
    const Fact* input = is_in_main_graph && node.input_size() > 0 ? network_.fact(node.input(0)) : nullptr;
    if (is_any_of(node, {"Softmax", "LogSoftmax", "Hardmax"})) return over_last_axes(node, input);
    for (const Migration& migration : migrations) {
      if (node.op_type() == migration.operation && opset_ < migration.opset) migrate(node, migration, input);
    }
    if (is_any_of(node, {"Upsample", "Resize"})) raise_resize(node);
    if (node.op_type() == "Scatter") node.set_op_type("ScatterElements");
    if (node.op_type() == "Scan" && opset_ < 9) refuse(to_string(node), opset_);
    if (node.op_type() == "BatchNormalization") {
      if (const auto spatial = take(node, "spatial"); spatial && spatial->i() == 0) refuse(to_string(node), opset_);
    }
    return {node};
  }

  // Subgraphs can read the main graph's initializers too.
  void migrate(proto::Node& node, const Migration& migration, const Fact* input) {
    const Element real = input && node.op_type() != "Dropout" ? input->element : Element::f32;
    for (const std::string_view name : migration.attributes) {
      auto attribute = take(node, name);
      // As an input, an empty list would mean no axes rather than all.
      if (attribute && node.op_type() == "Squeeze" && attribute->ints().empty()) attribute.reset();
      node.add_input(attribute ? editor_.constant(text("{}_{}", label_of(node), name), tensor_of(*attribute, real))
                               : "");
    }
    while (node.input_size() > 1 && node.input().rbegin()->empty()) node.mutable_input()->RemoveLast();
  }

  static Tensor tensor_of(const proto::Attribute& attribute, Element real) {
    const auto& floats = attribute.floats();
    if (attribute.type() == proto::Attribute::FLOAT) return Tensor::scalar(real, attribute.f());
    if (attribute.type() == proto::Attribute::INT) return Tensor::list({attribute.i()});
    if (!floats.empty()) return Tensor::of<float>({floats.size()}, {floats.begin(), floats.end()});
    return Tensor::list(Extents(attribute.ints().begin(), attribute.ints().end()));
  }

  void raise_resize(proto::Node& node) {
    if (opset_ >= 11) {
      const proto::Attribute* coordinates = attribute_of(node, "coordinate_transformation_mode");
      if (coordinates && coordinates->s() == "tf_half_pixel_for_nn") refuse(to_string(node), opset_);
      return;
    }
    // The old nearest mode rounds down along an axis that grows, and up along one that shrinks.
    const Tensor scales = network_.constant(node.input(1));
    bool grows = false;
    bool shrinks = false;
    for (int64_t i = 0; i < scales.count(); ++i) {
      grows |= scales.get<float>(i) > 1;
      shrinks |= scales.get<float>(i) < 1;
    }
    if (grows && shrinks) refuse(to_string(node), opset_);
    node.set_op_type("Resize");
    node.add_input(std::exchange(*node.mutable_input(1), ""));
    store_attribute(node, "coordinate_transformation_mode", "asymmetric");
    store_attribute(node, "nearest_mode", shrinks ? "ceil" : "floor");
  }

  // These used to take all the axes from `axis` on as one.
  std::vector<proto::Node> over_last_axes(proto::Node node, const Fact* input) {
    const auto given = take(node, "axis");
    const int64_t axis = given ? given->i() : 1;
    if (axis == -1 || (input && axis == input->rank() - 1)) return {node};
    const auto link = [&](std::string_view operation, const std::string& from) {
      proto::Node made;
      made.set_op_type(operation);
      made.add_input(from);
      made.add_output(editor_.new_name(text("{}_{}", node.output(0), operation)));
      return made;
    };
    const proto::Node shape = link("Shape", node.input(0));
    proto::Node flatten = link("Flatten", node.input(0));
    store_attribute(flatten, "axis", axis);
    proto::Node rows = link(node.op_type(), flatten.output(0));
    rows.set_name(node.name());
    proto::Node reshape = link("Reshape", rows.output(0));
    reshape.add_input(shape.output(0));
    reshape.set_output(0, node.output(0));
    return {shape, flatten, rows, reshape};
  }

  const Network& network_;
  int64_t opset_;
  Editor editor_;
};

}  // namespace

Draft with_opset_13(Draft draft) {
  const int64_t opset = opsets_of(draft.model.opset_import())[""];
  if (opset >= wanted_opset) return draft;
  if (draft.model.functions_size() > 0) refuse("a local function", opset);
  const Network network(std::move(draft));
  return Raiser(network, opset).raise();
}

}  // namespace sprat::quantizer
