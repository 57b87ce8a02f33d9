// Reads versions 1 to 3 of the .npy format, and writes version 1.
#include "serialization/npy.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "ops/movement.hpp"
#include "serialization/raw_tensor.hpp"

namespace sprat {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

// Removes the first `count` bytes, and returns them.
std::string_view take(std::string_view& bytes, size_t count, std::string_view purpose) {
  require(count <= bytes.size(), "the file is cut short: {} bytes are needed for {}, but {} are left", count, purpose,
          bytes.size());
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string_view take_header(std::string_view& bytes) {
  require(absl::ConsumePrefix(&bytes, magic), "this is not a .npy file: it does not start as one");
  const int version = static_cast<uint8_t>(take(bytes, 2, "the version")[0]);
  if (version < 1 || version > 3) fail(ErrorCode::unsupported, ".npy version {} is not one of 1, 2 and 3", version);
  const std::string_view length_field = take(bytes, version == 1 ? 2 : 4, "the header's length");
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return take(bytes, length, "the header");
}

// The header from the value of `key` on.
std::string_view from_value(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  require(colon != std::string_view::npos, "the .npy header has no '{}'", key);
  return absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

// "f4", "i8", "b1"
std::string type_code(Element element) { return text("{}{}", to_string(element).front(), size_of(element)); }

struct Format {
  Element element;
  bool is_big_endian;
};

Format parse_format(std::string_view value) {
  if (value.starts_with('[')) fail(ErrorCode::unsupported, "structured arrays are not supported");
  const size_t end = value.find_first_of("'\"", 1);
  require(end != std::string_view::npos, "the .npy header's 'descr' is not a string");
  const std::string_view descr = value.substr(1, end - 1);
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  for (const Element element : plain_elements) {
    if (element != Element::bf16 && code == type_code(element)) return {element, descr.starts_with('>')};
  }
  fail(ErrorCode::unsupported,
       "the NumPy type '{:.20}' is not supported; it must be bool, an integer, float16, float32 or float64{}", descr,
       code == "V2" ? " (.npy has no bfloat16; use .pb)" : "");
}

Extents parse_extents(std::string_view value) {
  const size_t end = value.find(')');
  require(value.starts_with('(') && end != std::string_view::npos, "the .npy header's 'shape' is not a tuple");
  Extents extents;
  for (const std::string_view size : absl::StrSplit(value.substr(1, end - 1), ',', absl::SkipWhitespace())) {
    // Python 2 wrote an L after long integers.
    require(absl::SimpleAtoi(absl::StripSuffix(size, "L"), &extents.emplace_back()),
            "the .npy header's 'shape' holds '{:.30}', which is not a size", size);
  }
  return extents;
}

void swap_bytes(const Tensor& tensor) {
  const size_t size = size_of(tensor.element());
  for (int64_t i = 0; i < tensor.count(); ++i) std::reverse(tensor.bytes() + i * size, tensor.bytes() + (i + 1) * size);
}

Extents reversed(const Extents& extents) { return {extents.rbegin(), extents.rend()}; }

Tensor from_column_major(const Tensor& stored) {
  const Tensor transposed = stored.reshaped(reversed(stored.extents()));
  return evaluate(Transpose{reversed(all_axes(stored.rank()))}, {&transposed, 1});
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  const auto [element, is_big_endian] = parse_format(from_value(header, "descr"));
  const Extents extents = parse_extents(from_value(header, "shape"));
  const std::string_view order = from_value(header, "fortran_order");
  require(order.starts_with("True") || order.starts_with("False"), "the .npy header's 'fortran_order' is not a bool");

  const std::string_view elements = take(bytes, byte_size_of(element, extents), text("{}{}", element, extents));
  const Tensor tensor = copy_raw(element, extents, elements);
  if (is_big_endian) swap_bytes(tensor);
  return order.starts_with("True") ? from_column_major(tensor) : tensor;
}

std::string npy_header(const Tensor& tensor) {
  if (tensor.element() == Element::bf16) fail(ErrorCode::unsupported, ".npy has no bfloat16; use .pb");
  std::string sizes;
  for (const int64_t size : tensor.extents()) sizes += text("{},", size);
  std::string header =
      text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", type_code(tensor.element()), sizes);
  // Spaces and a newline make the elements start on a multiple of 64 bytes.
  constexpr size_t prefix_size = magic.size() + 4;
  header.append(63 - (prefix_size + header.size()) % 64, ' ').append("\n");
  const std::string version_and_length{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return std::string(magic) + version_and_length + header;
}

}  // namespace sprat
