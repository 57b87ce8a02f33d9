// Reads and checks the C API's load options.
#include "runtime/api/options.hpp"

#include <absl/strings/str_split.h>

#include "runtime/api/boundary.hpp"
#include "runtime/api/service.hpp"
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
  constexpr uint32_t known = SPRAT_NO_OPTIMIZE | SPRAT_PLAIN_ARITHMETIC | SPRAT_TUNE | SPRAT_COPY_FILE | SPRAT_SAVEABLE;
  if (const uint32_t unknown = given.flags & ~known) {
    fail(ErrorCode::unsupported, "sprat {} has no flag {:#x}", sprat_version(), unknown);
  }
  Options read{.threads = given.threads,
               .optimize = (given.flags & SPRAT_NO_OPTIMIZE) == 0,
               .plain_arithmetic = (given.flags & SPRAT_PLAIN_ARITHMETIC) != 0,
               .layout = static_cast<ImageLayout>(given.layout),
               .place = place_of(given.device),
               .gpu = given.gpu,
               .tune = (given.flags & SPRAT_TUNE) != 0,
               .saveable = (given.flags & SPRAT_SAVEABLE) != 0,
               .disabled = names_in(given.disabled),
               .enabled = names_in(given.enabled)};
  if (given.precision != SPRAT_UNKNOWN) read.precision = element_numbered(given.precision);
  if (given.workspace_bytes != 0) read.workspace_bytes = given.workspace_bytes;
  read.memory_limit = given.memory_limit;
  if (given.thread_pool) read.pool = given.thread_pool->pool;
  return read;
}

Reading read_reading(const sprat_options* options) {
  if (!options) return {};
  const sprat_options given = read_sized(options, "options");
  Reading reading{.copy = (given.flags & SPRAT_COPY_FILE) != 0};
  for (const char* tap : array(given.taps, given.tap_count, "options->taps")) {
    reading.taps.emplace_back(non_null(tap, "options->taps[i]"));
  }
  if (given.registry) reading.custom = given.registry->operators;
  return reading;
}

}  // namespace sprat::api
