// The C++ builder, its values, and nodes of any operator. Include <sprat/builder.hpp>, which adds the typed calls.
#pragma once

#include <sprat/builder.h>

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <sprat/attribute.hpp>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

namespace sprat {
inline namespace v1 {

class Value;
struct NewNode;

struct BuilderOptions {
  // The version of each domain. That of "", ONNX's own, is 21 unless listed, and at least 18. Any other's is 1.
  std::map<std::string, int64_t> opsets{};
  // The caller's own operators: a Registry, from custom.hpp. The builder keeps those that it has now.
  std::shared_ptr<const sprat_registry> registry = nullptr;
};

// Copies share the graph, which serves one thread at a time. A mistake throws at the call that made it, and the builder
// stays usable. No two values or nodes have one name; for an empty one, the builder makes one up.
class Builder {
 public:
  Builder() : Builder(BuilderOptions()) {}
  explicit Builder(const BuilderOptions& options);

  // Free dimensions of the same name have the same size.
  Value input(const std::string& name, Element element, const std::vector<Dim>& shape);
  // Copies the elements.
  Value constant(const View& view, const std::string& name = {});
  template <class T>
  Value constant(const std::vector<T>& values, Span<int64_t> shape, const std::string& name = {});
  // The general form of `node`.
  std::vector<Value> add(const NewNode& node);
  void output(const std::string& name, const Value& value);

  // A graph for an attribute of one of this builder's nodes, such as a branch of If. It may read the values around it.
  Builder body();

  // The model is the one that loading the saved file would give, with the builder's registry in place of the options'.
  Model compile(const Options& options = {}) const {
    const detail::RawOptions raw_options(options);
    return Model(detail::make<sprat_model>(sprat_builder_compile, raw(), &raw_options));
  }
  // Writes an ONNX file, which appears whole or not at all. It cannot be over 2 GB.
  void save(const std::filesystem::path& file) const { detail::check(sprat_builder_save(raw(), file.c_str())); }

  // How many graphs lie around this one.
  int depth() const { return depth_; }
  sprat_builder* raw() const { return handle_.get(); }

 private:
  Builder(sprat_builder* handle, int depth) : handle_(handle, sprat_builder_destroy), depth_(depth) {}

  std::shared_ptr<sprat_builder> handle_;
  int depth_ = 0;
};

// A tensor that the model will compute. It is cheap to copy, and keeps its builder alive.
class Value {
 public:
  // No value: it omits an optional input.
  Value() = default;

  bool empty() const { return raw_ == nullptr; }
  // Its name, and its inferred type. A free size is named by its formula, such as "2*batch", if it has one.
  Port port() const { return detail::from_c(*sprat_value_port(present().raw_)); }
  std::string name() const { return port().name; }
  Element element() const { return port().element; }
  // Throws if only a run can tell the rank.
  std::vector<Dim> shape() const {
    if (auto known = port().shape) return *std::move(known);
    throw Error(ErrorCode::invalid, "'" + name() + "' is not a tensor of known rank");
  }

  Builder builder() const { return *present().builder_; }
  const sprat_value* raw() const { return raw_; }

 private:
  friend class Builder;

  Value(const Builder& builder, const sprat_value* raw) : builder_(builder), raw_(raw) {}

  const Value& present() const { return raw_ ? *this : throw Error(ErrorCode::invalid, "the value is empty"); }

  std::optional<Builder> builder_;
  const sprat_value* raw_ = nullptr;
};

// "float32[batch, 3]"
inline std::string to_string(const Value& value) { return to_string(value.port()); }

// An input of a node: a value, or a number. A number takes the type of the node's first value that is not bool.
class Operand {
 public:
  Operand() = default;
  Operand(Value value) : value_(std::move(value)) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Operand(T number)
      : literal_(std::make_shared<Tensor>(Tensor::copy(view(&number, {})))), adapts_(!std::is_same_v<T, bool>) {}

  bool empty() const { return value_.empty() && !literal_; }
  const Value& value() const { return value_; }
  // The value, or a new constant in `builder`. `like` may be empty.
  Value in(Builder& builder, const Value& like) const;

 protected:
  explicit Operand(const View& literal) : literal_(std::make_shared<Tensor>(Tensor::copy(literal))) {}

 private:
  Value value_;
  std::shared_ptr<const Tensor> literal_;
  bool adapts_ = false;
};

// An input that holds sizes, axes or indices: a value, a list such as {0, -1}, or one int64.
class Integers : public Operand {
 public:
  Integers() = default;
  Integers(Value value) : Operand(std::move(value)) {}
  Integers(int64_t scalar) : Operand(view(&scalar, {})) {}
  Integers(const std::vector<int64_t>& list) : Operand(view(list, {static_cast<int64_t>(list.size())})) {}
  Integers(std::initializer_list<int64_t> list) : Integers(std::vector<int64_t>(list)) {}
};

struct NewNode {
  std::string type;  // After its domain and a dot, unless that is ONNX's own: "Conv", "com.microsoft.Gelu".
  std::vector<Operand> inputs{};
  Attributes attributes{};
  size_t output_count = 1;
  // For errors and profiles. A lone output has it too; several are "name:0", "name:1" and so on.
  std::string name{};
  size_t first_output = 0;  // The operator's outputs before this one are left out.
};

// Adds the node to the builder of its inputs: the innermost, if they differ.
inline std::vector<Value> add_node(const NewNode& node) {
  std::optional<Builder> innermost;
  for (const Operand& input : node.inputs) {
    const Value& value = input.value();
    if (!value.empty() && (!innermost || value.builder().depth() > innermost->depth())) innermost = value.builder();
  }
  if (!innermost) throw Error(ErrorCode::invalid, node.type + " is given no value, so it has no builder");
  return innermost->add(node);
}

// Any operator, by name: node("Softmax", {x}, {{"axis", 1}}).
inline Value node(std::string type, std::vector<Operand> inputs, Attributes attributes = {}) {
  return add_node({std::move(type), std::move(inputs), std::move(attributes)}).front();
}

// One with several outputs: auto [values, indices] = sprat::node<2>("TopK", {x, Integers{5}}).
template <size_t Count>
std::array<Value, Count> node(std::string type, std::vector<Operand> inputs, Attributes attributes = {}) {
  const std::vector<Value> added = add_node({std::move(type), std::move(inputs), std::move(attributes), Count});
  std::array<Value, Count> outputs;
  std::copy(added.begin(), added.end(), outputs.begin());
  return outputs;
}

inline Builder::Builder(const BuilderOptions& options) {
  std::vector<sprat_named_number> opsets;
  opsets.reserve(options.opsets.size());
  for (const auto& [domain, version] : options.opsets) opsets.push_back({domain.c_str(), version});
  const sprat_builder_options given{sizeof given, opsets.data(), opsets.size(), options.registry.get()};
  sprat_builder* made = nullptr;
  detail::check(sprat_builder_create(&given, &made));
  handle_.reset(made, sprat_builder_destroy);
}

inline Builder Builder::body() {
  sprat_builder* made = nullptr;
  detail::check(sprat_builder_create_body(raw(), &made));
  return {made, depth_ + 1};
}

inline Value Builder::input(const std::string& name, Element element, const std::vector<Dim>& shape) {
  const std::vector<sprat_dim> sizes = detail::to_c(shape);
  const sprat_value* added = nullptr;
  detail::check(sprat_builder_add_input(raw(), name.c_str(), static_cast<sprat_element>(element), sizes.data(),
                                        static_cast<int32_t>(sizes.size()), &added));
  return {*this, added};
}

inline Value Builder::constant(const View& view, const std::string& name) {
  const sprat_value* added = nullptr;
  detail::check(sprat_builder_add_constant(raw(), name.c_str(), &view.raw(), &added));
  return {*this, added};
}

template <class T>
Value Builder::constant(const std::vector<T>& values, Span<int64_t> shape, const std::string& name) {
  return constant(view(values, shape), name);
}

inline std::vector<Value> Builder::add(const NewNode& node) {
  const auto is_numeric = [](const Operand& each) {
    return !each.value().empty() && each.value().element() != Element::boolean;
  };
  const auto like = std::find_if(node.inputs.begin(), node.inputs.end(), is_numeric);
  std::vector<const sprat_value*> inputs;
  inputs.reserve(node.inputs.size());
  for (const Operand& input : node.inputs) {
    inputs.push_back(input.in(*this, like == node.inputs.end() ? Value() : like->value()).raw());
  }
  std::vector<sprat_attribute> attributes;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.is_set()) attributes.push_back(attribute.raw());
  }
  const size_t dot = node.type.rfind('.');
  const std::string domain = dot == std::string::npos ? "" : node.type.substr(0, dot);
  const sprat_new_node given{sizeof given,      domain.c_str(),    node.type.c_str() + (dot + 1),
                             inputs.data(),     inputs.size(),     attributes.data(),
                             attributes.size(), node.name.c_str(), node.first_output};
  std::vector<const sprat_value*> added(std::min<size_t>(node.output_count, SPRAT_MAX_OUTPUTS + 1));
  detail::check(sprat_builder_add_node(raw(), &given, added.data(), added.size()));
  std::vector<Value> outputs;
  outputs.reserve(added.size());
  for (const sprat_value* output : added) outputs.push_back({*this, output});
  return outputs;
}

inline void Builder::output(const std::string& name, const Value& value) {
  detail::check(sprat_builder_add_output(raw(), name.c_str(), value.raw()));
}

inline Attribute::Attribute(std::string name, const Builder& body) : name_(std::move(name)) {
  hold(SPRAT_ATTRIBUTE_GRAPH, body, [](const Builder& kept) { return kept.raw(); });
}

inline Value Operand::in(Builder& builder, const Value& like) const {
  if (!literal_) return value_;
  if (!adapts_) return builder.constant(*literal_);
  // With no value to follow, a float is a float32.
  const Element element = !like.empty() ? like.element() : is_float(literal_->element()) ? Element::f32 : Element::i64;
  if (element == Element::unknown) return builder.add({"CastLike", {builder.constant(*literal_), like}}).front();
  const Tensor converted = Tensor::copy(*literal_, element);
  const auto number = [](const View& scalar) { return Tensor::copy(scalar, Element::f64).values<double>()[0]; };
  if (!is_float(element) && number(converted) != number(*literal_)) {
    throw Error(ErrorCode::invalid, to_string(element) + " cannot hold " + std::to_string(number(*literal_)));
  }
  return builder.constant(converted);
}

}  // namespace v1
}  // namespace sprat
