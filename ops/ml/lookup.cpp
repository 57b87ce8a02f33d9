// Lookup, and the encoders of categories that are formulas over it.
#include "ops/ml/lookup.hpp"

#include <bit>
#include <cmath>

#include "ops/core/hashed.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/ml/common.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"

namespace sprat {

struct Lookup::Table {
  Tensor keys;
  HashMap<std::string_view, int64_t> strings;
  HashMap<int64_t, int64_t> numbers;
};

namespace {

// Equal numbers get equal codes, and so do all NaNs.
int64_t code_of(const Tensor& numbers, int64_t i) {
  if (!is_float(numbers.element())) return numbers.get<int64_t>(i);
  const auto number = numbers.get<double>(i);
  return std::isnan(number) ? -1 : std::bit_cast<int64_t>(number + 0.0);  // Adding 0 makes -0 into 0.
}

std::shared_ptr<const Lookup::Table> table_of(const Tensor& keys) {
  auto table = std::make_shared<Lookup::Table>(keys);
  for (int64_t i = 0; i < keys.count(); ++i) {
    (keys.element() == Element::string ? table->strings[keys.string(i)] : table->numbers[code_of(keys, i)]) = i;
  }
  return table;
}

// The attribute that stands in for what is not found, as a vector of one.
Tensor read_default(Arguments& call, Element element) {
  call.ignore({"default_string", "default_int64", "default_float"});
  if (Tensor given = optional_list(call, {"default_tensor"})) {
    require(given.count() == 1 && given.element() == element, "the default must be one {}, not {}", element, given);
    return given;
  }
  if (element == Element::string) return Tensor::strings({1}, {call.string("default_string", "_Unused")});
  Tensor fallback(element, {1});
  if (is_float(element)) {
    fallback.set(0, call.real("default_float", -0.0F));
  } else {
    fallback.set(0, call.integer("default_int64", -1));
  }
  return fallback;
}

Value translate(Arguments& call, const Tensor& keys, const Tensor& values) {
  require(keys.count() == values.count(), "there are {} keys, but {} values", keys.count(), values.count());
  const Tensor answers = evaluate(Concat{}, std::vector{values, read_default(call, values.element())});
  return gather(call.emitter().constant(answers), emit(Lookup(keys), {call[0]}), 0);
}

// The input's type tells the direction.
Value translate_either_way(Arguments& call, const Tensor& strings, const Tensor& numbers) {
  return call[0].element() == Element::string ? translate(call, strings, numbers) : translate(call, numbers, strings);
}

Value lower_label_encoder(Arguments& call) {
  if (const Tensor classes = optional_list(call, {"classes_strings"})) {  // Version 1.
    return translate_either_way(call, classes, Tensor::list(all_axes(static_cast<int>(classes.count()))));
  }
  const Tensor keys = required_list(call, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"});
  return translate(call, keys,
                   required_list(call, {"values_strings", "values_int64s", "values_floats", "values_tensor"}));
}

Value lower_category_mapper(Arguments& call) {
  const Tensor strings = required_list(call, {"cats_strings"});
  return translate_either_way(call, strings, required_list(call, {"cats_int64s"}));
}

Value lower_one_hot_encoder(Arguments& call) {
  const Tensor categories = required_list(call, {"cats_strings", "cats_int64s"});
  Lookup lookup(categories);
  lookup.must_find = !call.flag("zeros", true);
  const Value positions = emit(lookup, {is_float(call[0].element()) ? cast(call[0], Element::i64) : call[0]});
  const Value column = emit(Unsqueeze{}, {positions, constant_list(call.emitter(), {-1})});
  return cast(compute(Function::equal, {column, count_up(call.emitter(), categories.count())}), Element::f32);
}

const Registered<Lowering> lowerings{
    {"ai.onnx.ml.CategoryMapper", 1, 1, Work::movement, lower_category_mapper},
    {"ai.onnx.ml.LabelEncoder", 1, 1, Work::movement, lower_label_encoder},
    {"ai.onnx.ml.OneHotEncoder", 1, 1, Work::movement, lower_one_hot_encoder},
};

}  // namespace

Lookup::Lookup(const Tensor& keys) : table(table_of(keys)) {}

Fact Lookup::infer(Facts inputs) const {
  const Element given = inputs[0].element;
  const Element keys = table->keys.element();
  require(given == keys || (is_integer(given) && is_integer(keys)) || (is_float(given) && is_float(keys)),
          "the input is {}, but the keys are {}", given, keys);
  return {Element::i64, inputs[0].shape};
}

void Lookup::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& x = inputs[0];
  const int64_t absent = table->keys.count();
  const auto find = [&](const auto& positions, const auto& key) {
    const auto found = positions.find(key);
    return found == positions.end() ? absent : found->second;
  };
  for (int64_t i = 0; i < x.count(); ++i) {
    const int64_t position =
        x.element() == Element::string ? find(table->strings, x.string(i)) : find(table->numbers, code_of(x, i));
    require(!must_find || position != absent, "element {} of the input is none of the categories", i);
    output.data<int64_t>()[i] = position;
  }
}

}  // namespace sprat
