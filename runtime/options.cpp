#include "runtime/options.hpp"

#include <absl/strings/str_join.h>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/cores.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/cuda/backend.hpp"
#include "graph/optimize.hpp"
#include "runtime/source.hpp"

namespace sprat {
namespace {

Names all_switches() {
  Names switches = cuda::names_to_disable();
  switches.merge(cpu::names_to_disable());
  switches.merge(pass_switches());
  switches.emplace(saved_packings);
  return switches;
}

void require_known(const Names& given, const Names& known, std::string_view verb) {
  for (const std::string& name : given) {
    if (known.contains(name)) continue;
    fail(ErrorCode::invalid, "there is nothing called '{}' to {}; there are: {}", name, verb,
         absl::StrJoin(known, ", "));
  }
}

}  // namespace

Options checked(Options options) {
  require(options.threads >= 0 && options.threads <= most_threads, "threads must be from 0 to {}, not {}", most_threads,
          options.threads);
  if (options.threads == 0) options.threads = options.pool ? options.pool->threads() : cpu::usable_cores();
  if (options.pool) {
    require(options.threads == options.pool->threads(), "threads is {}, but the thread pool has {}", options.threads,
            options.pool->threads());
  }
  require(options.precision == Element::f32 || is_narrow_float(options.precision),
          "the precision must be float32, float16 or bfloat16, not {}", options.precision);
  if (options.place == Place::cpu && options.precision == Element::f16) {
    fail(ErrorCode::unsupported, "the precision float16 needs a GPU: the CPU has float32 and bfloat16");
  }
  if (options.place == Place::gpu && options.layout != ImageLayout::automatic && options.layout != ImageLayout::nhwc) {
    fail(ErrorCode::unsupported, "a GPU's images lie channels last: its layout must be auto or nhwc");
  }
  // Listing the rules builds them, which a compiled model can do without.
  if (!options.disabled.empty()) require_known(options.disabled, all_switches(), "disable");
  require_known(options.enabled, cuda::names_to_enable(), "enable");
  return options;
}

}  // namespace sprat
