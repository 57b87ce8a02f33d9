// Reads a call's attributes, with their types checked.
#include "ops/lowering.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

namespace sprat {
namespace {

std::string_view kind_of(const Attribute& attribute) {
  constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kinds{
      "an integer", "a float", "a string", "a tensor", "a list of integers", "a list of floats", "a list of strings"};
  return kinds[attribute.index()];
}

}  // namespace

template <class T>
T Arguments::read(std::string_view name, std::optional<T> fallback) {
  const auto found = call_.attributes.find(name);
  if (found == call_.attributes.end()) {
    require(fallback.has_value(), "the attribute '{}' is missing", name);
    return *std::move(fallback);
  }
  read_.push_back(name);
  if (const T* value = std::get_if<T>(&found->second)) return *value;
  fail(ErrorCode::invalid, "the attribute '{}' is {}, but must be {}", name, kind_of(found->second),
       kind_of(Attribute(std::in_place_type<T>)));
}

int64_t Arguments::integer(std::string_view name, std::optional<int64_t> fallback) { return read(name, fallback); }

float Arguments::real(std::string_view name, float fallback) { return read<float>(name, fallback); }

Extents Arguments::integers(std::string_view name, std::optional<Extents> fallback) {
  if (fallback && !has(name)) return *std::move(fallback);
  const auto values = read<std::vector<int64_t>>(name, {});
  return Extents(values.begin(), values.end());
}

std::vector<float> Arguments::reals(std::string_view name) { return read<std::vector<float>>(name, {}); }

std::vector<std::string> Arguments::strings(std::string_view name) { return read<std::vector<std::string>>(name, {}); }

std::string Arguments::string(std::string_view name, std::optional<std::string> fallback) {
  return read(name, std::move(fallback));
}

Tensor Arguments::tensor(std::string_view name, Tensor fallback) { return read<Tensor>(name, std::move(fallback)); }

Value Arguments::optional_list(std::string_view name, size_t input) {
  if (!has(name)) return (*this)[input];
  require(!(*this)[input], "'{}' is given both as an attribute and as an input", name);
  return constant_list(emitter_, integers(name));
}

Value Arguments::list(std::string_view name, size_t input) {
  const Value value = optional_list(name, input);
  require(bool(value), "'{}' is missing", name);
  return value;
}

int Arguments::position_among(std::string_view name, std::initializer_list<std::string_view> options) {
  const auto chosen = read<std::string>(name, std::string(*options.begin()));
  const auto* const found = std::ranges::find(options, chosen);
  if (found != options.end()) return static_cast<int>(found - options.begin());
  fail(ErrorCode::invalid, "the attribute '{}' is '{}', but must be one of '{}'", name, chosen,
       absl::StrJoin(options, "', '"));
}

Attributes Arguments::forward(std::initializer_list<std::string_view> names) {
  ignore(names);
  auto attributes = call_.attributes;
  std::erase_if(attributes, [&](const auto& attribute) { return std::ranges::count(names, attribute.first) == 0; });
  return attributes;
}

void Arguments::require_all_read() const {
  for (const auto& [name, value] : call_.attributes) {
    // ONNX leaves names that start with two underscores to tools.
    require(name.starts_with("__") || std::ranges::find(read_, name) != read_.end(),
            "{} has no attribute '{}' in opset {}", call_.name, name, call_.version);
  }
}

Value constant_list(Emitter& emitter, const Extents& values) { return emitter.constant(Tensor::list(values)); }

Value zero_like(Value like) {
  return like.element() == Element::string ? like.emitter().constant(Tensor::strings({}, {""})) : scalar_like(like, 0);
}

Value emit_procedure(std::string name, Values inputs, std::function<Fact(Facts)> infer,
                     std::function<Tensor(Tensors)> run) {
  Emitter& emitter = inputs.front().emitter();
  Procedure procedure{.name = std::move(name),
                      .infer = [infer = std::move(infer)](Facts facts) { return MaybeFacts{infer(facts)}; },
                      .run = [run = std::move(run)](Tensors tensors) { return std::vector{run(tensors)}; }};
  return emitter.emit(std::move(procedure), std::move(inputs)).front();
}

}  // namespace sprat
