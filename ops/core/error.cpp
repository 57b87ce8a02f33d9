// The out-of-line parts of errors and their messages.
#include "ops/core/error.hpp"

namespace sprat {

Error Error::within(std::string_view place) const { return {code_, text("{}: {}", place, what())}; }

std::string format_arguments(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

}  // namespace sprat
