// The names and ONNX numbers of element types.
#include "ops/core/element.hpp"

#include <iterator>

namespace sprat {
namespace {

// In the order of ONNX's TensorProto.DataType.
constexpr std::string_view names[] = {
    "undefined",  "float32",      "uint8",          "int8",       "uint16",         "int16",  "int32",     "int64",
    "string",     "bool",         "float16",        "float64",    "uint32",         "uint64", "complex64", "complex128",
    "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",  "int4",      "float4e2m1",
    "float8e8m0", "uint2",        "int2",           "float6e2m3", "float6e3m2",
};

}  // namespace

Element element_numbered(int64_t number) {
  require(number > 0, "the element type is missing or undefined (number {})", number);
  if (number >= std::ssize(names)) fail(ErrorCode::unsupported, "there is no known element type number {}", number);
  if (names[number].starts_with("complex"))
    fail(ErrorCode::unsupported, "the element type {} is not supported", names[number]);
  return static_cast<Element>(number);
}

std::string to_string(Element element) {
  constexpr std::string_view containers[] = {"sequence", "optional", "map"};
  const int number = static_cast<int>(element);
  return std::string(is_container(element) ? containers[number - static_cast<int>(Element::sequence)] : names[number]);
}

}  // namespace sprat
