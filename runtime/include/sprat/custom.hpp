// The caller's own operators, as C++17 lambdas.
//
//   sprat::Registry registry;
//   registry.add("com.example", "Twice", [](const sprat::Call& call) { return sprat::Types{call.type(0)}; },
//                [](sprat::Run& run) {
//                  float* y = run.output<float>(0);
//                  for (float x : run.input(0).values<float>()) *y++ = 2 * x;
//                });
//   auto model = sprat::Model::load("model.onnx", {.registry = registry});
#pragma once

#include <sprat/custom.h>

#include <functional>
#include <memory>
#include <optional>
#include <sprat/attribute.hpp>
#include <string>
#include <tuple>
#include <vector>

namespace sprat {
inline namespace v1 {

struct Type {
  Element element = Element::unknown;
  std::vector<Dim> shape{};
};
using Types = std::vector<Type>;

// One use of an operator, as its shape rule sees it. It lives until the callback returns.
class Call {
 public:
  explicit Call(sprat_call& raw) : raw_(raw) {}

  size_t input_count() const { return raw_.input_count; }
  // How many the node asks for.
  size_t output_count() const { return raw_.output_count; }
  bool has_input(size_t index) const { return index < input_count() && raw_.input_types[index]->rank >= 0; }
  // Of an input. Every free size has a name, which only sizes equal to it share.
  Type type(size_t index) const {
    Port port = detail::from_c(*raw_.input_types[given(index)]);
    return {port.element, *std::move(port.shape)};
  }

  // Each throws if the attribute is of another kind, or is missing and has no fallback.
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) const {
    return fallback && !has(name) ? *fallback : items<int64_t>(name, SPRAT_ATTRIBUTE_INT, "an integer")[0];
  }
  float real(const std::string& name, std::optional<float> fallback = {}) const {
    return fallback && !has(name) ? *fallback : items<float>(name, SPRAT_ATTRIBUTE_FLOAT, "a float")[0];
  }
  std::string string(const std::string& name, const std::optional<std::string>& fallback = {}) const {
    if (fallback && !has(name)) return *fallback;
    const auto [data, size] = items<sprat_string>(name, SPRAT_ATTRIBUTE_STRING, "a string")[0];
    return {data, size};
  }
  View tensor(const std::string& name) const {
    return View(items<sprat_view>(name, SPRAT_ATTRIBUTE_TENSOR, "a tensor")[0]);
  }
  Span<int64_t> integers(const std::string& name) const {
    return items<int64_t>(name, SPRAT_ATTRIBUTE_INTS, "integers");
  }
  Span<float> reals(const std::string& name) const { return items<float>(name, SPRAT_ATTRIBUTE_FLOATS, "floats"); }
  std::vector<std::string_view> strings(const std::string& name) const {
    const Span<sprat_string> list = items<sprat_string>(name, SPRAT_ATTRIBUTE_STRINGS, "strings");
    return View(list.data(), Element::string, {static_cast<int64_t>(list.size())}).strings();
  }
  bool has(const std::string& name) const { return find(name) != nullptr; }

  sprat_call& raw() const { return raw_; }

 protected:
  size_t given(size_t index) const {
    if (has_input(index)) return index;
    throw Error(ErrorCode::invalid, "input " + std::to_string(index) + " is missing");
  }

 private:
  const sprat_attribute* find(const std::string& name) const {
    for (const sprat_attribute& attribute : Span(raw_.attributes, raw_.attribute_count)) {
      if (name == attribute.name) return &attribute;
    }
    return nullptr;
  }

  template <class T>
  Span<T> items(const std::string& name, sprat_attribute_kind kind, const std::string& wanted) const {
    const sprat_attribute* found = find(name);
    if (found && found->kind == kind) return {static_cast<const T*>(found->data), found->count};
    throw Error(ErrorCode::invalid, "the attribute '" + name + "' " + (found ? "must hold " + wanted : "is missing"));
  }

  sprat_call& raw_;
};

// A call with its inputs' elements, and memory for its outputs.
class Run : public Call {
 public:
  explicit Run(sprat_call& raw) : Call(raw), inputs_(raw.inputs, raw.inputs + raw.input_count) {}

  const View& input(size_t index) const { return inputs_[given(index)]; }

  // Dense, row-major zeros for an output, once. It needs a shape if the shape rule left a size free.
  void* allocate(size_t index, const std::optional<std::vector<int64_t>>& shape = std::nullopt) {
    void* data = nullptr;
    detail::check(sprat_call_allocate(&raw(), index, shape ? shape->data() : nullptr,
                                      shape ? static_cast<int32_t>(shape->size()) : -1, &data));
    return data;
  }
  // The same, but they throw unless the output is of type T.
  template <class T>
  T* output(size_t index) {
    return typed<T>(index, allocate(index));
  }
  template <class T>
  T* output(size_t index, const std::vector<int64_t>& shape) {
    return typed<T>(index, allocate(index, shape));
  }

 private:
  template <class T>
  T* typed(size_t index, void* data) const {
    const auto element = static_cast<Element>(raw().output_types[index]->element);
    if (element == element_of<T>) return static_cast<T*>(data);
    throw Error(ErrorCode::invalid, "output " + std::to_string(index) + " holds " + to_string(element) + ", not " +
                                        to_string(element_of<T>));
  }

  std::vector<View> inputs_;
};

// Given to a model's or a builder's options. Copies share it, and models may outlive it.
class Registry {
 public:
  // Checks the call, and gives the outputs' types. It sees free sizes while a model is built or loaded, and is called
  // again with the sizes of each run. A free size that is named like one of an input equals it. Any other is for the
  // run to choose, and equals those of its name in this call.
  using ShapeRule = std::function<Types(const Call& call)>;
  // Allocates and fills each output that the node asks for.
  using Compute = std::function<void(Run& run)>;

  Registry() {
    sprat_registry* made = nullptr;
    detail::check(sprat_registry_create(&made));
    handle_.reset(made, sprat_registry_destroy);
  }

  // Any number of threads may be in the callbacks at once. What they throw comes out of sprat as an Error.
  // Throws if sprat or the registry has that name already. Do not add while another thread reads the registry.
  void add(const std::string& domain, const std::string& name, ShapeRule rule, Compute compute) {
    auto callbacks = std::make_unique<Callbacks>(Callbacks{std::move(rule), std::move(compute)});
    const auto release = [](void* context) { delete static_cast<Callbacks*>(context); };
    const sprat_custom_operator custom{sizeof custom, domain.c_str(), name.c_str(),   guarded<infer>,
                                       guarded<run>,  release,        callbacks.get()};
    detail::check(sprat_registry_add(handle_.get(), &custom));
    std::ignore = callbacks.release();  // The library owns them now.
  }

  operator std::shared_ptr<const sprat_registry>() const { return handle_; }

 private:
  struct Callbacks {
    ShapeRule rule;
    Compute compute;
  };

  static void infer(const Callbacks& callbacks, sprat_call& raw) {
    for (const auto& [element, shape] : callbacks.rule(Call(raw))) {
      const std::vector<sprat_dim> sizes = detail::to_c(shape);
      detail::check(sprat_call_declare(&raw, static_cast<sprat_element>(element), sizes.data(),
                                       static_cast<int32_t>(sizes.size())));
    }
  }

  static void run(const Callbacks& callbacks, sprat_call& raw) {
    Run running(raw);
    callbacks.compute(running);
  }

  // The library has a C++ runtime of its own, so no exception may reach it.
  template <void (*Work)(const Callbacks&, sprat_call&)>
  static sprat_error* guarded(void* context, sprat_call* call) noexcept {
    try {
      Work(*static_cast<const Callbacks*>(context), *call);
      return nullptr;
    } catch (const Error& error) {
      return sprat_error_create(static_cast<sprat_code>(error.code()), error.what());
    } catch (const std::exception& error) {
      return sprat_error_create(SPRAT_INVALID, error.what());
    } catch (...) {
      return sprat_error_create(SPRAT_INVALID, "an exception of unknown type");
    }
  }

  std::shared_ptr<sprat_registry> handle_;
};

}  // namespace v1
}  // namespace sprat
