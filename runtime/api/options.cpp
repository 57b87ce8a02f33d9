// Reads and checks the C API's load options.
#include "runtime/api/options.hpp"

#include <absl/strings/str_split.h>

#include "runtime/api/boundary.hpp"
#include "runtime/api/tensor.hpp"

namespace sprat::api {
namespace {

Names names_in(const char* list) {
  if (!list) return {};
  return absl::StrSplit(list, ',', absl::SkipEmpty());
}

}  // namespace

Options read_options(const sprat_options* options) {
  if (!options) return {};
  const sprat_options given = read_sized(options, "options");
  require(given.threads >= 0 && given.threads <= SPRAT_MAX_THREADS, "threads is {}, not from 0 to {}", given.threads,
          SPRAT_MAX_THREADS);
  require(given.gpu >= 0, "gpu is {}, but GPUs are numbered from 0", given.gpu);
  require(given.layout >= SPRAT_LAYOUT_AUTO && given.layout <= SPRAT_LAYOUT_NC1HWC0, "there is no layout {}",
          given.layout);
  if (const uint32_t unknown = given.flags & ~uint32_t{SPRAT_NO_OPTIMIZE | SPRAT_PLAIN_ARITHMETIC | SPRAT_TUNE}) {
    fail(ErrorCode::unsupported, "sprat {} has no flag {:#x}", sprat_version(), unknown);
  }
  Options read{.threads = given.threads,
               .optimize = (given.flags & SPRAT_NO_OPTIMIZE) == 0,
               .plain_arithmetic = (given.flags & SPRAT_PLAIN_ARITHMETIC) != 0,
               .layout = static_cast<ImageLayout>(given.layout),
               .place = place_of(given.device),
               .gpu = given.gpu,
               .tune = (given.flags & SPRAT_TUNE) != 0,
               .disabled = names_in(given.disabled),
               .enabled = names_in(given.enabled)};
  if (given.precision != SPRAT_UNKNOWN) read.precision = element_numbered(given.precision);
  if (given.workspace_bytes != 0) read.workspace_bytes = given.workspace_bytes;
  return read;
}

std::vector<std::string> read_taps(const sprat_options* options) {
  if (!options) return {};
  const sprat_options given = read_sized(options, "options");
  std::vector<std::string> taps;
  for (const char* tap : array(given.taps, given.tap_count, "options->taps")) {
    taps.emplace_back(non_null(tap, "options->taps[i]"));
  }
  return taps;
}

CustomOperators read_custom(const sprat_options* options) {
  const sprat_registry* registry = options ? read_sized(options, "options").registry : nullptr;
  return registry ? registry->operators : CustomOperators();
}

}  // namespace sprat::api
