// Converts between UTF-8 and code points.
#include "ops/text/unicode.hpp"

#include <codecvt>
#include <locale>

#include "ops/core/error.hpp"

namespace sprat {
namespace {

using Converter = std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t>;

}  // namespace

std::u32string from_utf8(std::string_view bytes) {
  Converter converter("", U"");  // It then stops at a bad letter, as it always does at a last one that is cut short.
  std::u32string letters = converter.from_bytes(bytes.begin(), bytes.end());
  require(converter.converted() == bytes.size(), "a string is not valid UTF-8");
  return letters;
}

std::string to_utf8(std::u32string_view letters) try {
  return Converter().to_bytes(letters.begin(), letters.end());
} catch (const std::range_error&) {
  fail(ErrorCode::invalid, "a string holds a number that is not a Unicode character");
}

}  // namespace sprat
