// Reads versions 1 to 3 of the .npy format, and writes version 1.
#include "serialization/tensors/npy.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "ops/movement/movement.hpp"
#include "ops/text/unicode.hpp"
#include "serialization/file.hpp"
#include "serialization/tensors/raw.hpp"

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
  // Of strings, which are read as rows of this many `element`s, with zeros after each.
  std::optional<int64_t> width;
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
  if (uint32_t width = 0; code.find_first_of("US") == 0 && absl::SimpleAtoi(code.substr(1), &width)) {
    require(width > 0, "the .npy file's strings have a width of 0");
    return {code.starts_with('U') ? Element::u32 : Element::u8, descr.starts_with('>'), width};
  }
  fail(ErrorCode::unsupported,
       "the NumPy type '{:.20}' is not supported; it must be bool, an integer, float16, float32, float64 or str{}",
       descr, code == "V2" || code == "V1" ? " (.npy has no bfloat16, float8 or int4; use .pb)" : "");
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

template <class Letter>
std::basic_string_view<Letter> row_of(const Tensor& letters, int64_t row) {
  const int64_t width = letters.extents().back();
  const std::basic_string_view<Letter> padded(letters.data<Letter>() + row * width, width);
  return padded.substr(0, padded.find_last_not_of(Letter()) + 1);
}

Tensor strings_from(const Tensor& letters, const Extents& extents) {
  std::vector<std::string> strings(count_of(extents));
  for (int64_t i = 0; i < std::ssize(strings); ++i) {
    strings[i] = letters.element() == Element::u8 ? std::string(row_of<char>(letters, i))
                                                  : to_utf8(row_of<char32_t>(letters, i));
  }
  return Tensor::strings(extents, std::move(strings));
}

// A row of code points for each string.
Tensor letters_of(const Tensor& strings) {
  std::vector<std::u32string> rows;
  int64_t width = 1;
  for (int64_t i = 0; i < strings.count(); ++i) {
    width = std::max(width, std::ssize(rows.emplace_back(from_utf8(strings.string(i)))));
  }
  Tensor letters(Element::u32, {strings.count(), width});
  std::fill_n(letters.data<uint32_t>(), letters.count(), 0);
  for (size_t i = 0; i < rows.size(); ++i) std::ranges::copy(rows[i], letters.data<uint32_t>() + i * width);
  return letters;
}

std::string header_of(std::string_view code, const Extents& extents) {
  std::string sizes;
  for (const int64_t size : extents) sizes += text("{},", size);
  std::string header = text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", code, sizes);
  // Spaces and a newline make the elements start on a multiple of 64 bytes.
  constexpr size_t prefix_size = magic.size() + 4;
  header.append(63 - (prefix_size + header.size()) % 64, ' ').append("\n");
  const std::string version_and_length{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return std::string(magic) + version_and_length + header;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  const auto [element, is_big_endian, width] = parse_format(from_value(header, "descr"));
  const Extents extents = parse_extents(from_value(header, "shape"));
  const std::string_view order = from_value(header, "fortran_order");
  require(order.starts_with("True") || order.starts_with("False"), "the .npy header's 'fortran_order' is not a bool");

  Extents stored = extents;
  if (width) stored.push_back(*width);
  const std::string_view elements = take(bytes, byte_size_of(element, stored), text("{}{}", element, stored));
  Tensor tensor = copy_raw(element, stored, elements);
  if (is_big_endian) swap_bytes(tensor);
  if (width) tensor = strings_from(tensor, extents);
  return order.starts_with("True") ? from_column_major(tensor) : tensor;
}

void write_npy(const std::filesystem::path& file, const Tensor& tensor) {
  const Element element = tensor.element();
  const bool is_text = element == Element::string;
  if (!is_text && (!is_plain(element) || element == Element::bf16)) {
    fail(ErrorCode::unsupported, ".npy has no {}; use .pb", element);
  }
  const Tensor stored = is_text ? letters_of(tensor) : tensor;
  const std::string code = is_text ? text("U{}", stored.extents().back()) : type_code(element);
  const std::string header = header_of(code, tensor.extents());
  write_file(file, std::array<std::string_view, 2>{header, raw_bytes(stored)});
}

}  // namespace sprat
