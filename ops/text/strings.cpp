// Operators that work on each string by itself, or on the matching strings of broadcast inputs.
#include "ops/text/strings.hpp"

#include <absl/strings/numbers.h>

#include <array>
#include <charconv>

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"

namespace sprat {
namespace {

// Gives the position in each input that meets one position of the output.
class Broadcast {
 public:
  explicit Broadcast(Tensors inputs) : extents(shape_of(facts_of(inputs)).extents()) {
    for (const Tensor& input : inputs) places_.push_back(Strided::dense(input.extents()).broadcast_to(extents));
  }

  static Shape shape_of(Facts inputs) {
    Shape shape;
    for (const Fact& input : inputs) shape = broadcast(shape, input.shape);
    return shape;
  }

  // Calls `visitor(output position, input positions)`.
  void for_each(const std::function<void(int64_t, const Extents&)>& visitor) const {
    Extents positions(places_.size());
    int64_t next = 0;
    for_each_index(extents, [&](const Extents& index) {
      for (size_t i = 0; i < places_.size(); ++i) positions[i] = places_[i].at(index);
      visitor(next++, positions);
    });
  }

  Extents extents;

 private:
  std::vector<Strided> places_;
};

// The last two inputs are strings.
std::function<Fact(Facts)> broadcast_rule(Element output) {
  return [output](Facts inputs) {
    for (const Fact& input : inputs.last(2)) require_strings(input);
    return Fact{output, Broadcast::shape_of(inputs)};
  };
}

Tensor make_strings(Tensors inputs, const std::function<std::string(const Extents& positions)>& make) {
  const Broadcast walk(inputs);
  CountedStrings strings(walk.extents);
  walk.for_each([&](int64_t, const Extents& at) { strings.add(make(at)); });
  return strings.finish();
}

// The fewest digits that give the number back, with no exponent.
template <class Float>
std::string spell_float(Float number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
  std::array<char, 400> digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr};
}

std::string spell(const Tensor& numbers, int64_t i) {
  const Element element = numbers.element();
  if (element == Element::f64) return spell_float(numbers.get<double>(i));
  if (is_float(element) || is_small_float(element)) return spell_float(numbers.get<float>(i));
  return element == Element::u64 ? std::to_string(numbers.get<uint64_t>(i)) : std::to_string(numbers.get<int64_t>(i));
}

Tensor parse(const Tensor& strings, Element element) {
  Tensor numbers(element, strings.extents());
  for (int64_t i = 0; i < strings.count(); ++i) {
    const std::string& digits = strings.string(i);
    // A double would round a long integer.
    if (element == Element::i64 && absl::SimpleAtoi(digits, numbers.data<int64_t>() + i)) continue;
    if (element == Element::u64 && absl::SimpleAtoi(digits, numbers.data<uint64_t>() + i)) continue;
    double number = 0;
    require(absl::SimpleAtod(digits, &number), "the string '{:.40}' is not a number", digits);
    numbers.set(i, number);
  }
  return numbers;
}

Value lower_concat(Arguments& call) {
  return emit_procedure("StringConcat", call.inputs(), broadcast_rule(Element::string), [](Tensors in) {
    return make_strings(in, [&](const Extents& at) { return in[0].string(at[0]) + in[1].string(at[1]); });
  });
}

const Registered<Lowering> lowerings{{"StringConcat", 2, 2, Work::movement, lower_concat}};

}  // namespace

void require_strings(const Fact& input) {
  require(input.element == Element::string, "the input must be of strings, not {}", input);
}

Value cast_strings(Value x, Element to) {
  if (x.element() == to) return x;
  require(!is_container(x.element()), "{} cannot be cast to strings", x.fact());
  const auto rule = [](Element element) { return [element](Facts in) { return Fact{element, in[0].shape}; }; };
  if (to == Element::string) {
    return emit_procedure("SpellNumbers", {x}, rule(to), [](Tensors in) {
      return make_strings(in, [&](const Extents& at) { return spell(in[0], at[0]); });
    });
  }
  const Element wide = is_integer(to) ? (to == Element::u64 ? to : Element::i64) : Element::f64;
  return cast(emit_procedure("ParseNumbers", {x}, rule(wide), [wide](Tensors in) { return parse(in[0], wide); }), to);
}

Value equal_strings(Value a, Value b) {
  return emit_procedure("Equal", {a, b}, broadcast_rule(Element::boolean), [](Tensors in) {
    const Broadcast walk(in);
    Tensor equal(Element::boolean, walk.extents);
    walk.for_each(
        [&](int64_t i, const Extents& at) { equal.data<bool>()[i] = in[0].string(at[0]) == in[1].string(at[1]); });
    return equal;
  });
}

Value where_strings(Value condition, Value a, Value b) {
  require(condition.element() == Element::boolean, "the condition must be of bools, not {}", condition.fact());
  return emit_procedure("Where", {condition, a, b}, broadcast_rule(Element::string), [](Tensors in) {
    return make_strings(in, [&](const Extents& at) {
      const int chosen = in[0].data<bool>()[at[0]] ? 1 : 2;
      return in[chosen].string(at[chosen]);
    });
  });
}

}  // namespace sprat
