// Casts among the small types, and of bits.
#include <cmath>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

Tensor cast_to(Element element, const Tensor& x, Attributes attributes = {}, const std::string& name = "Cast") {
  attributes["to"] = static_cast<int64_t>(element);
  return run(name, {x}, attributes);
}

Tensor through(Element element, const std::vector<float>& values, const Attributes& attributes = {}) {
  return cast_to(Element::f32, cast_to(element, floats(values), attributes));
}

struct SmallFloat {
  Element element;
  double least;
  double greatest;
};

constexpr SmallFloat small_floats[] = {
    {Element::f8e4m3fn, 0x1p-9, 448},  {Element::f8e4m3fnuz, 0x1p-10, 240},
    {Element::f8e5m2, 0x1p-16, 57344}, {Element::f8e5m2fnuz, 0x1p-17, 57344},
    {Element::f6e2m3, 0.125, 7.5},     {Element::f6e3m2, 0.0625, 28},
    {Element::f4e2m1, 0.5, 6},
};

}  // namespace

TEST_CASE("each small float rounds to the nearest, and ties to the even code") {
  for (const auto& [element, least, greatest] : small_floats) {
    CAPTURE(to_string(element));
    CHECK(decode_small_float(element, 1) == least);
    for (int code = 0; decode_small_float(element, code) != greatest; ++code) {
      const double low = decode_small_float(element, code);
      const double high = decode_small_float(element, code + 1);
      const double middle = (low + high) / 2;
      REQUIRE(low < high);
      CHECK(encode_small_float(element, low) == code);
      CHECK(encode_small_float(element, std::nextafter(middle, low)) == code);
      CHECK(encode_small_float(element, middle) == code + code % 2);
      CHECK(encode_small_float(element, std::nextafter(middle, high)) == code + 1);
      CHECK(decode_small_float(element, encode_small_float(element, -high)) == -high);
    }
    const auto top = static_cast<float>(greatest);
    CHECK(through(element, {1e9, -inf}) == floats({top, -top}));
  }
}

TEST_CASE("without saturation, an 8-bit float overflows to infinity or NaN") {
  const Attributes loose{{"saturate", 0}};
  check_close(through(Element::f8e4m3fn, {464, 465, inf, nan}, loose), floats({448, nan, nan, nan}), 0);
  check_close(through(Element::f8e5m2, {61439, -61440, nan}, loose), floats({57344, -inf, nan}), 0);
  check_close(through(Element::f8e5m2fnuz, {inf, -1e-9}, loose), floats({nan, 0}), 0);
  CHECK(through(Element::f4e2m1, {100}, loose) == floats({6}));
}

TEST_CASE("float8e8m0 rounds to a power of two in each mode") {
  const std::vector<float> values{1, 1.25, 1.5, 0, inf};
  const auto in_mode = [&](const std::string& mode) {
    return through(Element::f8e8m0, values, {{"round_mode", mode}});
  };
  CHECK(in_mode("up") == floats({1, 2, 2, 0x1p-127, 0x1p127}));
  CHECK(in_mode("down") == floats({1, 1, 1, 0x1p-127, 0x1p127}));
  CHECK(in_mode("nearest") == floats({1, 1, 2, 0x1p-127, 0x1p127}));
  check_close(through(Element::f8e8m0, {0, 3e38, 4}, {{"saturate", 0}}), floats({nan, nan, 4}), 0);
}

TEST_CASE("small integers keep the low bits of an integer, and give 0 for a float beyond them") {
  CHECK(through(Element::i4, {-9, -8, 7.9, 8}) == floats({0, -8, 7, 0}));
  CHECK(through(Element::u4, {-1, 15, 16}) == floats({0, 15, 0}));
  CHECK(cast_to(Element::i64, cast_to(Element::i2, ints({1, 2, 3, 4}))) == ints({1, -2, -1, 0}));
}

TEST_CASE("BitCast keeps bits, between types of one width") {
  CHECK(cast_to(Element::i32, floats({1}), {}, "BitCast") == Tensor::of<int32_t>({1}, {0x3F800000}));
  CHECK(cast_to(Element::i4, cast_to(Element::u4, ints({15})), {}, "BitCast").get<int>(0) == -1);
  CHECK_THROWS_WITH(cast_to(Element::i64, floats({1}), {}, "BitCast"), says("one width"));
}

}  // namespace sprat::test
