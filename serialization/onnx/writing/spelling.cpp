// Reads an operator's attributes off the fields of its struct, so that no operator has to describe itself.
#include "serialization/onnx/writing/spelling.hpp"

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>
#include <ranges>

#include "ops/attributed.hpp"
#include "serialization/enumerators.hpp"

namespace sprat {
namespace {

std::string onnx_name(std::string_view field) {
  static const std::map<std::string_view, std::string_view> names{
      {"allow_zero", "allowzero"}, {"batch_axes", "batch_dims"}, {"groups", "group"}, {"keep_axes", "keepdims"}};
  return std::string(names.contains(field) ? names.at(field) : field);
}

template <class T>
void put_fields(Attributes& attributes, const std::string& prefix, const T& record);

template <class T>
void put(Attributes& attributes, const std::string& name, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_same_v<T, Element>) {
    attributes[name] = static_cast<int64_t>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    attributes[name] = static_cast<float>(value);
  } else if constexpr (std::is_enum_v<T>) {
    attributes[name] = std::string(enumerator_names<T>()[static_cast<size_t>(value)]);
  } else if constexpr (std::is_constructible_v<Attribute, T>) {
    attributes[name] = value;
  } else if constexpr (requires { to_string(value); } && !std::ranges::range<T>) {
    attributes[name] = to_string(value);
  } else if constexpr (requires { *value; }) {
    if (value) put(attributes, name, *value);
  } else if constexpr (!std::ranges::range<T>) {
    put_fields(attributes, name + ".", value);
  } else if constexpr (std::is_arithmetic_v<std::ranges::range_value_t<T>>) {
    using Item = std::conditional_t<std::is_integral_v<std::ranges::range_value_t<T>>, int64_t, float>;
    attributes[name] = std::vector<Item>(value.begin(), value.end());
  } else {
    for (size_t i = 0; i < value.size(); ++i) put(attributes, text("{}.{}", name, i), value[i]);
  }
}

// An operator's name tells its function already.
void put(Attributes& /*attributes*/, const std::string& /*name*/, const Function& /*function*/) {}

void put(Attributes& attributes, const std::string& /*name*/, const Window& window) {
  put(attributes, "kernel_shape", window.kernel);
  put(attributes, "strides", window.strides);
  put(attributes, "dilations", window.dilations);
  if (window.round_up) put(attributes, "ceil_mode", true);
  if (window.padding != Window::Padding::given) {
    attributes["auto_pad"] = window.padding == Window::Padding::same_upper ? "SAME_UPPER" : "SAME_LOWER";
    return;
  }
  Extents pads = window.pads_before;
  pads.insert(pads.end(), window.pads_after.begin(), window.pads_after.end());
  put(attributes, "pads", pads);
}

template <class T>
void put_fields(Attributes& attributes, const std::string& prefix, const T& record) {
  boost::pfr::for_each_field_with_name(
      record, [&](std::string_view field, const auto& value) { put(attributes, prefix + onnx_name(field), value); });
}

struct Fields {
  Attributes all;
  Attributes defaults;
};

template <class... Types>
Fields fields_of(const Op& op, TypeList<Types...> /*types*/) {
  Fields fields;
  const auto read = [&]<class T>(const T* attributes) {
    if (!attributes) return;
    put_fields(fields.all, "", *attributes);
    put_fields(fields.defaults, "", T{});
  };
  (read(op.as<Types>()), ...);
  if (const auto* transpose = op.as<Transpose>()) {
    fields = {};
    put(fields.all, "perm", transpose->axes);
  }
  return fields;
}

// The registry is the judge, so no second description of ONNX's operators can go out of step with it.
bool lowers_to(const Call& call, const Op& op, const Values& inputs) {
  Graph trial;
  Values copies;
  for (const Value input : inputs) {
    if (!static_cast<const Graph&>(input.emitter()).is_typed(input)) return false;
    const Fact& fact = input.fact();
    copies.push_back(fact.constant ? trial.constant(fact.constant) : trial.add_input({}, fact));
  }
  try {
    const Node* node = trial.producer(lower(call, copies, trial).front());
    return node && node->op() && *node->op() == op && node->inputs == copies;
  } catch (const Error&) {
    return false;
  }
}

// "r2 = Add(r0, r1)" for each instruction.
std::vector<std::string> listing_of(const Program& program) {
  std::vector<std::string> lines;
  for (const auto& [op, arguments] : program.instructions) {
    std::string operands = text("r{}", arguments[0]);
    if (arity(op.function) > 1) operands += text(", r{}", arguments[1]);
    if (op.alpha != 0 || op.beta != 0) operands += text(", alpha={}, beta={}", op.alpha, op.beta);
    lines.push_back(text("r{} = {}({})", program.operands + lines.size(), op.name(), operands));
  }
  return lines;
}

Call spell(const Fused& fused) {
  Call call{.domain = std::string(own_domain), .name = "Fused", .version = 1};
  if (fused.head) {
    call.name += fused.head->name();
    call.attributes = fields_of(*fused.head, AttributedOps()).all;
    put(call.attributes, "head_inputs", fused.head_inputs);
  }
  call.attributes["program"] = listing_of(fused.program);
  return call;
}

}  // namespace

Call spell(const Op& op, const Values& inputs) {
  if (const auto* fused = op.as<Fused>()) return spell(*fused);
  const Fields fields = fields_of(op, AttributedOps());
  Call call{.name = std::string(op.name()), .attributes = fields.all};
  call.attributes.erase("kind");  // It chooses the name.
  if (lowers_to(call, op, inputs)) return call;
  // ONNX may lack an attribute that is at its default.
  std::erase_if(call.attributes, [&](const auto& entry) { return std::ranges::count(fields.defaults, entry) > 0; });
  if (lowers_to(call, op, inputs)) return call;
  return {std::string(own_domain), call.name, 1, fields.all};
}

}  // namespace sprat
