// Strings, containers and small types through the C++ API.
#include <array>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

using Strings = std::vector<std::string_view>;

// `type` is a TypeProto.
Model identity_on(const std::string& type) {
  const std::string node = field(1, field(1, "x") + field(2, "y") + field(4, "Identity"));
  const std::string graph = node + field(11, field(1, "x") + field(2, type)) + field(12, field(1, "y"));
  const std::string bytes = field(1, 8) + field(7, graph) + field(8, field(2, 17));
  return Model::load_bytes(bytes.data(), bytes.size());
}

std::string tensor_type(sprat_element element) { return field(1, field(1, element)); }

TEST_CASE("Strings are copied in and out") {
  std::string buffer("one\0two", 7);
  const std::array<sprat_string, 2> raw{{{buffer.data(), 7}, {nullptr, 0}}};
  const Tensor output = identity_on(tensor_type(SPRAT_STRING)).run({View(raw.data(), Element::string, {2})})[0];
  buffer[0] = '?';
  CHECK(output.strings() == Strings{{"one\0two", 7}, ""});
  check_error(ErrorCode::invalid, "holds string, not float32", [&] { output.values<float>(); });
  check_error(ErrorCode::invalid, "cannot be converted", [&] { Tensor::copy(output, Element::f32); });
  check_error(ErrorCode::invalid, "1 values do not fill string[2]", [] { Tensor::of_strings({"a"}, {2}); });
}

TEST_CASE("A sequence's items are checked, and outlive the caller's") {
  const Model model = identity_on(field(4, field(1, tensor_type(SPRAT_FLOAT32))));
  CHECK(to_string(model.inputs()[0]) == "sequence<float32[...]>");
  std::array values{1.0F, 2.0F};
  const std::array raw{view(values, {2}).raw(), view(values.data(), {}).raw()};
  const Tensor output = model.run({View(raw.data(), Element::sequence, {2})})[0];
  values[1] = 0;
  CHECK(to_string(output) == "sequence of 2");
  CHECK(output.items().at(0).values<float>()[1] == 2);
  const Tensor words = Tensor::of_items(Element::sequence, {Tensor::of_strings({"a"}, {})});
  check_error(ErrorCode::invalid, "must hold float32, not string", [&] { model.run({words}); });
}

TEST_CASE("An optional input may be left out, or fed its item") {
  const Model model = identity_on(field(9, field(1, tensor_type(SPRAT_FLOAT32))));
  const float one = 1;
  CHECK(model.run({})[0].items().empty());
  CHECK(model.run({view(&one, {})})[0].items().at(0).values<float>()[0] == 1);
}

TEST_CASE("Malformed containers are refused") {
  const Tensor word = Tensor::of_strings({"a"}, {1});
  check_error(ErrorCode::invalid, "at most 1 item", [&] { Tensor::of_items(Element::optional, {word, word}); });
  check_error(ErrorCode::invalid, "a map has 2 items", [&] { Tensor::of_items(Element::map, {word}); });
  const sprat_view endless{&endless, SPRAT_SEQUENCE, 1, {1}, SPRAT_CPU};
  check_error(ErrorCode::too_large, "nest", [&] { Tensor::copy(View(endless)); });
}

TEST_CASE("Small types take a byte an element") {
  const std::array values{-8.0F, 7.0F};
  const Tensor small = Tensor::copy(view(values, {2}), Element::i4);
  CHECK(size_of(small.element()) == 1);
  CHECK(*static_cast<const int8_t*>(small.data()) == -8);
  CHECK(Tensor::copy(Tensor::copy(small, Element::f8e4m3fn), Element::f32).values<float>()[1] == 7);
}

}  // namespace
}  // namespace sprat::test
