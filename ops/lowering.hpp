// What a family needs to lower ONNX's spellings of its operators. Each registers them in one table, at its end.
#pragma once

#include <initializer_list>
#include <limits>
#include <utility>

#include "ops/core/registered.hpp"
#include "ops/registry.hpp"

namespace sprat {

// The inputs and attributes of one call. An attribute that is read without a default is required.
class Arguments {
 public:
  // `inputs` are the `stored` ones, perhaps widened from float16.
  Arguments(const Call& call, const Values& stored, Values inputs, Emitter& emitter)
      : call_(call), stored_(stored), inputs_(std::move(inputs)), emitter_(emitter) {}

  int version() const { return call_.version; }
  int output_count() const { return call_.output_count; }
  Emitter& emitter() const { return emitter_; }

  const Values& inputs() const { return inputs_; }
  // Null if the input is omitted.
  Value operator[](size_t input) const { return input < inputs_.size() ? inputs_[input] : Value(); }
  Element stored_element(size_t input) const { return stored_[input].element(); }
  // A list that was an attribute in early opsets and is an input in later ones. Null if it is neither.
  Value optional_list(std::string_view name, size_t input);
  Value list(std::string_view name, size_t input);

  bool has(std::string_view name) const { return call_.attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  float real(std::string_view name, float fallback);
  Extents integers(std::string_view name, std::optional<Extents> fallback = {});
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> strings(std::string_view name);
  std::string string(std::string_view name, std::optional<std::string> fallback = {});
  Tensor tensor(std::string_view name, Tensor fallback);
  // The attribute "axis" of the first input, counted from 0.
  int axis(std::optional<int64_t> fallback = {}) { return axis_in(integer("axis", fallback), inputs_[0].rank()); }
  // The position of a string among `options`, of which the first is the default.
  template <class Enum = int>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> options) {
    return static_cast<Enum>(position_among(name, options));
  }
  // Those of these attributes that the call has, to hand on to another.
  Attributes forward(std::initializer_list<std::string_view> names);
  // Accepts attributes that have no bearing on the result.
  void ignore(std::initializer_list<std::string_view> names) { read_.insert(read_.end(), names); }

  // Throws if the call has an attribute that was neither read nor ignored.
  void require_all_read() const;

 private:
  template <class T>
  T read(std::string_view name, std::optional<T> fallback);
  int position_among(std::string_view name, std::initializer_list<std::string_view> options);

  const Call& call_;
  const Values& stored_;
  Values inputs_;
  Emitter& emitter_;
  std::vector<std::string_view> read_;
};

// How a lowering treats float16, in which sprat does no arithmetic. Only the first input's type decides.
enum class Work : uint8_t {
  movement,          // It sees float16 as it is.
  arithmetic,        // It sees float32 instead, and its float32 outputs are cast back.
  mixed_arithmetic,  // The same, but the inputs may be floats of different widths, and only its first output is cast
                     // back.
  comparison,        // It sees float32 instead, and gives bools.
};

struct Lowering {
  static constexpr size_t variadic = std::numeric_limits<size_t>::max();

  std::string_view name;  // After its domain and a dot, unless that is the default one.
  size_t least_inputs;
  size_t most_inputs;
  Work work;
  // Outputs beyond those that the call asks for are dropped.
  std::variant<Value (*)(Arguments&), Values (*)(Arguments&)> formula;

  std::string_view order() const { return name; }
};

// A constant int64 vector.
Value constant_list(Emitter& emitter, const Extents& values);
// A scalar of the type of `like`: 0, or the empty string.
Value zero_like(Value like);

// Emits a procedure that has one output.
Value emit_procedure(std::string name, Values inputs, std::function<Fact(Facts)> infer,
                     std::function<Tensor(Tensors)> run);

}  // namespace sprat
