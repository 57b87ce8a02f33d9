// Strings are UTF-8. These two throw on what is not text.
#pragma once

#include <string>
#include <string_view>

namespace sprat {

std::u32string from_utf8(std::string_view bytes);
std::string to_utf8(std::u32string_view letters);

}  // namespace sprat
