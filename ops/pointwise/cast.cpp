// Conversions between element types: of values, and of bits.
#include "ops/pointwise/cast.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ops/lowering.hpp"
#include "ops/reference.hpp"
#include "ops/text/strings.hpp"

namespace sprat {
namespace {

// Converting float16 in software takes ten times as long as looking it up.
const float* floats_by_half_bits() {
  static const auto table = [] {
    std::array<float, 1 << 16> floats{};
    for (size_t bits = 0; bits < floats.size(); ++bits) floats[bits] = std::bit_cast<Half>(static_cast<uint16_t>(bits));
    return floats;
  }();
  return table.data();
}

const float* floats_by_code(Element element) {
  static const auto tables = [] {
    std::array<std::array<float, 256>, static_cast<size_t>(Element::f6e3m2) + 1> floats{};
    for (size_t number = 0; number < floats.size(); ++number) {
      const auto small = static_cast<Element>(number);
      for (int code = 0; code < 256 && is_small_float(small); ++code) {
        floats[number][code] = static_cast<float>(decode_small_float(small, code));
      }
    }
    return floats;
  }();
  return tables[static_cast<size_t>(element)].data();
}

// From memory that need not be aligned.
template <class Stored, class Wide, class Decode = std::identity>
void read_as(const std::byte* from, std::span<Wide> numbers, Decode decode = {}) {
  for (Wide& number : numbers) {
    Stored stored;
    std::memcpy(&stored, std::exchange(from, from + sizeof stored), sizeof stored);
    number = static_cast<Wide>(decode(stored));
  }
}

// Keeps the bits that `element` has. A signed one has its sign extended through its byte.
uint8_t wrapped(Element element, int64_t value) {
  const int spare = 8 - bits_of(element);
  const auto top = static_cast<uint8_t>(value << spare);
  return element == Element::i4 || element == Element::i2 ? static_cast<int8_t>(top) >> spare : top >> spare;
}

// ONNX leaves a float beyond the range undefined. It gives 0, as in ONNX's reference.
template <class Wide>
uint8_t small_integer(Element element, Wide value) {
  const auto whole = convert<int64_t>(value);
  const uint8_t byte = wrapped(element, whole);
  return std::is_integral_v<Wide> || static_cast<int8_t>(byte) == whole ? byte : 0;
}

uint8_t encode(const Cast& cast, double value) {
  if (cast.to == Element::f8e8m0 && cast.rounding != Cast::Rounding::nearest && std::isnormal(value)) {
    const double below = std::ldexp(1.0, std::ilogb(value));
    value = cast.rounding == Cast::Rounding::up && std::abs(value) > below ? 2 * below : below;
  }
  return encode_small_float(cast.to, value, cast.saturate);
}

struct BitCast {
  static constexpr std::string_view name = "BitCast";
  static constexpr bool any_element = true;
  Element to = Element::f32;

  Fact infer(Facts inputs) const {
    const Element from = inputs[0].element;
    require(!is_boxed(from) && !is_boxed(to) && bits_of(from) == bits_of(to),
            "the bits of {} cannot be read as {}: both must be numbers of one width", from, to);
    return {to, inputs[0].shape};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    std::copy_n(inputs[0].bytes(), output.byte_size(), output.bytes());
    if (to != Element::boolean && bits_of(to) >= 8) return;
    for (uint8_t& byte : std::span(output.data<uint8_t>(), output.count())) {
      byte = to == Element::boolean ? byte != 0 : wrapped(to, byte);
    }
  }

  bool operator==(const BitCast&) const = default;
};

}  // namespace

template <class Wide>
void read_numbers(const Tensor& tensor, int64_t first, std::span<Wide> numbers) {
  const Element element = tensor.element();
  const std::byte* from = tensor.bytes() + first * size_of(element);
  if (element == Element::f16) {
    read_as<uint16_t>(from, numbers, [floats = floats_by_half_bits()](uint16_t bits) { return floats[bits]; });
  } else if (is_small_float(element)) {
    read_as<uint8_t>(from, numbers, [floats = floats_by_code(element)](uint8_t code) { return floats[code]; });
  } else {
    visit(element, [&]<class Stored>(std::type_identity<Stored>) { read_as<Stored>(from, numbers); });
  }
}

template <class Wide>
void write_numbers(const Cast& cast, std::span<Wide> numbers, const Tensor& tensor, int64_t first) {
  const auto write = [&]<class Narrow>(Narrow narrow) {
    std::transform(numbers.begin(), numbers.end(), tensor.data<decltype(narrow(0))>() + first, narrow);
  };
  if (is_small_float(cast.to)) {
    write([&](Wide x) { return encode(cast, static_cast<double>(x)); });
  } else if (is_small_integer(cast.to)) {
    write([&](Wide x) { return small_integer(cast.to, x); });
  } else {
    visit(cast.to, [&]<class Stored>(std::type_identity<Stored>) { write([](Wide x) { return convert<Stored>(x); }); });
  }
}

template void read_numbers(const Tensor&, int64_t, std::span<float>);
template void read_numbers(const Tensor&, int64_t, std::span<double>);
template void read_numbers(const Tensor&, int64_t, std::span<int64_t>);
template void read_numbers(const Tensor&, int64_t, std::span<uint64_t>);
template void write_numbers(const Cast&, std::span<float>, const Tensor&, int64_t);

Fact Cast::infer(Facts inputs) const {
  require(!is_boxed(inputs[0].element) && !is_boxed(to), "{} cannot be cast to {}", inputs[0].element, to);
  return {to, inputs[0].shape};
}

void Cast::reference(Tensors inputs, const Tensor& output) const {
  const Element from = inputs[0].element();
  visit_wide(is_small_float(from) ? Element::f64 : from, [&]<class Wide>(Wide) {
    std::array<Wide, 256> block;
    for (int64_t first = 0; first < output.count(); first += std::ssize(block)) {
      const std::span numbers(block.data(), std::min(std::ssize(block), output.count() - first));
      read_numbers(inputs[0], first, numbers);
      write_numbers(*this, numbers, output, first);
    }
  });
}

Value cast(Value x, Element to) {
  if (x.element() == to) return x;
  return emit(Cast{.to = to, .implied = is_narrow_float(x.element()) && to == Element::f32}, {x});
}

Value widen(Value x) { return x && is_narrow_float(x.element()) ? cast(x, Element::f32) : x; }

Value round_to(Value x, Element stored) {
  return x.element() == stored ? x : emit(Cast{.to = stored, .implied = is_narrow_float(stored)}, {x});
}

namespace {

Value cast_input(Arguments& call, Element to) {
  const Cast op{.to = to,
                .saturate = call.flag("saturate", true),
                .rounding = call.choice<Cast::Rounding>("round_mode", {"up", "down", "nearest"})};
  const Value x = call[0];
  if (x.element() == to) return x;
  if (x.element() == Element::string) {
    return is_plain(to) ? cast_strings(x, to) : emit(op, {cast_strings(x, Element::f64)});
  }
  if (to == Element::string) return cast_strings(x, to);
  return emit(is_small_float(to) ? op : Cast{to}, {x});
}

const Registered<Lowering> lowerings{
    {"BitCast", 1, 1, Work::movement,
     [](Arguments& call) { return emit(BitCast{element_numbered(call.integer("to"))}, {call[0]}); }},
    {"Cast", 1, 1, Work::movement,
     [](Arguments& call) { return cast_input(call, element_numbered(call.integer("to"))); }},
    {"CastLike", 2, 2, Work::movement, [](Arguments& call) { return cast_input(call, call[1].element()); }},
};

}  // namespace
}  // namespace sprat
